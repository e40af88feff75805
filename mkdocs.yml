# Zensical builds the site, and reads this file.
site_name: hitmiss
site_description: Evaluate object detectors, segmenters and classifiers.
# Links name their files, so the site also opens from a folder. Only search needs a server.
use_directory_urls: false
site_dir: build/site

theme:
  font: false # Web fonts would be fetched from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]
exclude_docs: "*.py"

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.snippets:
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that one link works there and on the site.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            extensions: [griffe_inherited_docstrings, docs/declared_options.py]
            filters: ["!^_"]
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true
            show_symbol_type_toc: true

nav:
  - Home: index.md
  - Evaluate a model:
      - Guide: guide.md
      - From validation to deployment: shipping.md
      - Weak spots: weak-spots.md
      - Masks, rotated boxes and keypoints: geometries.md
      - Boundary AP: boundary.md
      - Protocols: protocols.md
      - Semantic segmentation: segmentation.md
      - Medical volumes: volumes.md
      - Panoptic segmentation: panoptic.md
      - Classifiers: classification.md
  - Bring your data:
      - A detector's files: formats.md
      - Your own tables and JSON: tables.md
      - Pairing images and classes: joining.md
      - A classifier's files: classifier-files.md
      - Objects in memory: objects.md
      - Training loops: training.md
      - Hugging Face's Trainer: trainer.md
      - Dask clusters: clusters.md
  - Come from another tool:
      - Ultralytics: ultralytics.md
      - pycocotools: pycocotools.md
      - scikit-learn: scikit-learn.md
  - Share the results:
      - Plots and the report: plots-and-report.md
      - Markdown, LaTeX and Excel: markdown-and-latex.md
      - Reports in Chinese: chinese.md
  - Look it up:
      - The command: reference.md
      - Metrics: metrics.md
      - Stops and warnings: warnings.md
      - JSON and CSV: json-and-csv.md
      - Limits: limits.md
  - Library reference:
      - Overview: library/index.md
      - Detection: library/detection.md
      - Semantic segmentation: library/segmentation.md
      - Panoptic segmentation: library/panoptic.md
      - Classification: library/classification.md
      - Comparison: library/comparison.md
      - Matrices and rates: library/matrices.md
      - Curves: library/curves.md
      - Tables, errors and warnings: library/tables-and-errors.md
      - hitmiss.distributed: library/distributed.md
      - hitmiss.compat: library/compat.md
  - About hitmiss:
      - Changelog: changelog.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Development: development.md
