"""The endings of file names, by the kind of file. Importing this loads no parser."""

XML_SUFFIXES = (".xml",)
JSON_SUFFIXES = (".json", ".jsonl", ".json.gz")
TEXT_SUFFIXES = (".txt",)
TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls")
YAML_SUFFIXES = (".yaml", ".yml")
