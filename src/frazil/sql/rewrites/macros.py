"""The DuckDB macros that the rewrites call. The engine defines them once."""

MACROS = (
    """frazil_date_part(field, x) AS CASE rtrim(lower(field), 's')
        WHEN 'second' THEN date_part('microsecond', x) / 1e6
        WHEN 'millisecond' THEN date_part('microsecond', x) / 1e3
        ELSE date_part(field, x)
    END""",
    "frazil_date_bin(stride, x, origin) AS time_bucket(stride::INTERVAL, x, cast_to_type(origin, x))",
    "frazil_div(a, b) AS (a - a % b) / b",
    "frazil_octet_length(x BLOB) AS octet_length(x), (x VARCHAR) AS strlen(x)",
    "frazil_to_hex(x) AS lower(to_hex(x))",
    """frazil_substring(s, start) AS CASE WHEN start IS NOT NULL THEN substring(s, greatest(start, 1)) END,
    (s, start, size) AS CASE
        WHEN size < 0 THEN error('negative substring length not allowed')
        WHEN start + size IS NOT NULL
        THEN substring(s, greatest(start, 1), greatest(start + size - greatest(start, 1), 0))
    END""",
)
