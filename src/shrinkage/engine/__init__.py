"""Arrays in, numbers out: the mixed-model engine knows no frame or label, and words no advice.

The model is y = Xb + Zu + e, with Var(y) = s2 V and V = R + sum_t Z_t (S_t (x) K_t) Z_t'. The symbols:

    t        a term: one grouping factor, with q levels and k columns
    S        a term's k x k covariance, relative to the residual variance s2; S = U diag(d) U'
    K, R     the covariance of a term's levels, K = LL', and of the residuals; both are usually I
    T        the square root U diag(sqrt d) (x) L; u = T v makes v spherical
    m        the number of effects in the remainder, which is every term but the first and largest
    H        the precision of the remainder's v, once the first term is eliminated
    P        V^-1 with the fixed effects projected out; r2 = y'Py
    B, c     a batch of responses or parameter values; some columns, usually X's p and then y

Arrays put B first and the long axis (rows or levels) last, so that every operation runs along it.
A vector over all effects holds one term after another, each as (k, q).
"""
