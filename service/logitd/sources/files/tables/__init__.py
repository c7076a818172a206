"""CSV, TSV and Parquet. Each row goes on as a JSON object."""
