"""The SQL/JSON path language. Errors of class 22 are those that a filter, or `silent`, suppresses."""
