site_name: shrinkage
site_description: Estimate and rank many things from little, uneven data
use_directory_urls: false # So that the pages also open from disk.
exclude_docs: "*.py"
hooks: [scripts/site_hooks.py]

theme:
  name: material
  font: false # The reader's own fonts, so that no page asks another host for anything.
  palette:
    primary: blue grey
  features: [content.code.copy, navigation.footer, navigation.tabs, toc.integrate]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/hitters.md
      - tutorials/ab-tests.md
      - tutorials/variety-trial.md
      - tutorials/longitudinal.md
      - tutorials/league.md
  - Guides:
      - guides/which-function.md
      - Rates and means:
          - guides/rates.md
          - guides/means.md
          - guides/experiments.md
          - guides/consistency.md
          - guides/splits.md
          - guides/daily-use.md
          - guides/encoder.md
      - Mixed models:
          - guides/mixed-models.md
          - guides/coming-from-r.md
          - guides/inference.md
          - guides/hypotheses.md
          - guides/generalised-models.md
          - guides/ordinal.md
          - guides/structures.md
          - guides/power.md
          - guides/many-rows.md
      - Variety trials:
          - guides/designs.md
          - guides/trials.md
      - guides/leagues.md
  - Reference:
      - Python:
          - reference/api.md
          - reference/api/estimates.md
          - reference/api/empirical-bayes.md
          - reference/api/mixed-models.md
          - reference/api/trials.md
          - reference/api/leagues.md
      - reference/formulas.md
      - reference/command-line.md
      - reference/results-files.md
      - reference/reports.md
      - reference/saved-files.md
      - reference/limits.md
  - Methods:
      - methods/methods.md
      - methods/agreement.md
      - methods/solvers.md
      - methods/methods-empirical-bayes.md
      - methods/forecasts.md
      - methods/paper.md
      - benchmarks.md
      - architecture.md
