"""Tables as Arrow columns, laid out for kernels. Only `columns` can be imported without loading pyarrow."""
