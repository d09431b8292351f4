"""The public functions, one module a chapter of the Array API standard."""
