CREATE TEMP VIEW texts AS SELECT * FROM VALUES (1, 'Hello wORLD'), (2, ''), (3, NULL), (4, '  pad  '), (5, 'Tromsø 😀ß'),
    (6, 'a,b,,c.12-345,') AS t(id, s);
CREATE TEMP VIEW nums AS SELECT id, i, b, d, CAST(p AS DECIMAL(10, 2)) AS p FROM VALUES (1, 7, 10L, 2.5D, 12.35),
    (2, -7, -3000000000L, -3.5D, -0.05), (3, NULL, NULL, NULL, NULL), (4, 0, 0L, 0D, 0), (5, 125, 1L, 12345678.915D, 99999.99)
    AS t(id, i, b, d, p);
CREATE TEMP VIEW times AS SELECT * FROM VALUES
    (1, DATE'2024-02-29', TIMESTAMP'2024-02-29 23:59:58.123456', TIMESTAMP_NTZ'2024-03-10 02:30:00'),
    (2, DATE'1969-12-31', TIMESTAMP'1969-12-31 00:00:01.5', TIMESTAMP_NTZ'1999-12-31 12:00:00.01'),
    (3, NULL, NULL, NULL),
    (4, DATE'2021-01-03', TIMESTAMP'2021-07-31 12:05:00', TIMESTAMP_NTZ'2021-11-07 01:30:00') AS t(id, d, ts, ntz);
CREATE TEMP VIEW lists AS SELECT * FROM VALUES (1, array(3, 1, 2, 1), array('b', 'a'), map('x', 1, 'y', 2)),
    (2, array(5, NULL, 4), array('c', NULL), map('z', NULL)), (3, NULL, NULL, NULL), (4, array(), array(), map())
    AS t(id, a, w, m);
CREATE TEMP VIEW docs AS SELECT * FROM VALUES (1, '{"a": 1, "b": {"c": "x", "d": [1, 2.50]}, "e": [{"f": 1}, {"f": 2}]}'),
    (2, '{"a": "7", "b": null}'), (3, NULL), (4, '{"a": 2.5, "b": {"c": true}}') AS t(id, j);
CREATE TEMP VIEW staff AS SELECT * FROM VALUES (1, 'Ann', 'ops', 100, 1.50), (2, 'Bob', 'ops', 200, NULL),
    (3, 'Cy', 'dev', NULL, 2.25), (4, 'Di', 'dev', 300, 4.00), (5, 'Ed', 'dev', 300, 0.10), (6, 'Flo', NULL, 50, 7.77)
    AS t(id, name, team, pay, bonus);
