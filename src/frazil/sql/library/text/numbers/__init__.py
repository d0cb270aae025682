"""to_char and to_number: "Template Patterns for Numeric Formatting", with the symbols of the C locale."""
