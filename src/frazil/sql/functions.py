"""The functions that a query may call. None of them reads a file, a setting or a table by name."""

_BY_TOPIC = {
    "aggregates": """
        any_value approx_count_distinct approx_quantile arg_max arg_min array_agg avg bit_and bit_or bit_xor bool_and
        bool_or corr count count_if covar_pop covar_samp every grouping max max_by median min min_by mode
        percentile_cont percentile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx
        regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance
    """,
    "windows": """
        cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    """,
    "conditions": "all coalesce greatest if ifnull least nullif",
    "numbers": """
        abs acos acosh asin asinh atan atan2 atanh cbrt ceil ceiling cos cosh cot degrees div exp factorial floor gcd
        isfinite isinf isnan lcm ln log log10 log2 mod pi pow power radians random round sign sin sinh sqrt tan tanh
        trunc
    """,
    "text": """
        ascii bit_length btrim char_length character_length chr concat concat_ws contains ends_with initcap left length
        lower lpad ltrim md5 octet_length overlay position regexp_extract regexp_like regexp_replace
        regexp_split_to_array repeat replace reverse right rpad rtrim split_part starts_with string_to_array strpos
        substr substring to_hex translate trim upper
    """,
    "time": """
        age current_date current_timestamp date date_bin date_part date_trunc day extract hour localtimestamp make_date
        make_time make_timestamp minute month now second timezone to_char to_date to_timestamp
        transaction_timestamp year
    """,
    "nested": """
        array array_append array_cat array_contains array_length array_position array_prepend array_to_string
        cardinality element_at generate_series map map_entries map_keys map_values row struct unnest
    """,
    "json": """
        json_array_length json_extract_path json_extract_path_text jsonb_array_length to_json
    """,
    "system": """
        current_catalog current_database current_schema current_user gen_random_uuid session_user version
    """,
}

# Renamed before parsing, because sqlglot would translate them wrongly. A rewrite or a macro stands behind `frazil_`.
PARSED_AS = {"every": "bool_and", "transaction_timestamp": "now"} | {
    name: f"frazil_{name}"
    for name in ("date_bin", "date_part", "div", "octet_length", "to_char", "to_date", "to_hex", "to_timestamp")
}

FUNCTION_NAMES = frozenset(name for names in _BY_TOPIC.values() for name in names.split())
