"""The DuckDB macros that the rewrites call. The engine defines them once."""

MACROS = (
    "frazil_numeric(x HUGEINT) AS CAST(x AS DECIMAL(38,0)), (x) AS x",
    """frazil_substring(s, start) AS CASE WHEN start IS NOT NULL THEN substring(s, greatest(start, 1)) END,
    (s, start, size) AS CASE
        WHEN size < 0 THEN error('negative substring length not allowed')
        WHEN start + size IS NOT NULL
        THEN substring(s, greatest(start, 1), greatest(start + size - greatest(start, 1), 0))
    END""",
)
