"""CSV, TSV and Parquet. pyarrow reads them, and each row goes on as a JSON object."""
