"""How much units vary from game to game, on arrays: the models behind `consistency`."""
