CREATE TABLE nums (id int, i int, b bigint, r real, f float8, n numeric(12,3));
INSERT INTO nums VALUES
  (1, 7, 5000000000, 1.5, 2.5, 12.345),
  (2, -7, -12, -0.25, -3.5, -2.500),
  (3, 0, 0, 0, 0, 0),
  (4, 48, 18, 100.125, 0.1, 1234567.891),
  (5, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE edges (id int, i int, b bigint, r real, f float8, n numeric(30,6));
INSERT INTO edges VALUES
  (1, 2147483647, 9223372036854775807, 3e38, 1e308, 123456789012345678901234.567891),
  (2, -2147483648, -9223372036854775808, '-Infinity', 'Infinity', -0.000001),
  (3, 1, 9007199254740993, 'NaN', 'NaN', 0.5),
  (4, NULL, NULL, 0.1, 1e-7, NULL);
CREATE TABLE words (id int, s text, k int, y bytea, u uuid, ok bool);
INSERT INTO words VALUES
  (1, 'Hello, wide World', 3, '\x48690aff', '3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c', true),
  (2, '  pad_ded 50% ', -2, '\x000102000000', 'ffffffff-0000-4000-8000-000000000001', false),
  (3, 'Žluťoučký kůň', 1, '\x616263', '00000000-0000-0000-0000-000000000000', true),
  (4, '', 0, '\x', NULL, NULL),
  (5, 'it''s a\b 12-345', 20, '\x5c27', NULL, false),
  (6, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE inputs (kind text, v text);
INSERT INTO inputs VALUES
  ('int', '42'), ('int', ' -17 '), ('int', '+5'), ('int', NULL),
  ('number', '1.255'), ('number', '-2e3'), ('number', '.5'),
  ('bool', 'yes'), ('bool', 'OFF'), ('bool', ' t '), ('bool', '0'),
  ('date', '2021-03-04'), ('date', '20211231'), ('date', 'July 9, 2019'),
  ('stamp', '2021-03-04 05:06:07.25'), ('stamp', '2021-03-04T23:00:00-08:00'),
  ('array', '{1,2,3}'), ('array', '{}'), ('array', '{ 4 , NULL }'),
  ('bad', '12abc');
CREATE TABLE times (id int, d date, t time, ts timestamp, tz timestamptz, span text, place text);
INSERT INTO times VALUES
  (1, '2024-01-31', '13:45:30.25', '2024-02-29 23:59:59.999', '2024-03-09 17:30:00+00', '1 mon 2 days 03:04:05', 'America/New_York'),
  (2, '2021-01-03', '00:00:00', '2000-01-01 00:00:00', '2023-10-29 00:30:00+00', '-36 hours', 'Europe/Berlin'),
  (3, '1969-07-20', '23:59:59', '1965-11-07 08:05:09.5', '1999-12-31 20:00:00+00', '2 years 45 days', 'Asia/Kolkata'),
  (4, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE docs (id int, j text, field text);
INSERT INTO docs VALUES
  (1, '{"name": "Ada", "age": 36, "tags": ["x", "y"], "home": {"city": "Oslo", "zip": null}}', 'name'),
  (2, '{"tags":[],"name":"Bo \"B\"","age":7.50,  "ok":true}', 'ok'),
  (3, '[3, "two", null, {"name": "Cy"}, [1, 2]]', 'two'),
  (4, '"plain"', 'plain'),
  (5, 'null', NULL),
  (6, NULL, 'name');
CREATE TABLE lists (id int, xs int[], ws text[], k int);
INSERT INTO lists VALUES
  (1, '{3,1,4,1}', '{red,green,blue}', 1),
  (2, '{5,NULL,9}', '{"a b",NULL,""}', 9),
  (3, '{}', '{}', 0),
  (4, NULL, NULL, 2),
  (5, '{2}', '{red}', NULL);
CREATE TABLE staff (id int, name text, dept int, boss int, pay numeric(8,2), bonus int, hired date, active bool, rating float8);
INSERT INTO staff VALUES
  (1, 'Ines', 10, NULL, 9100.00, 500, '2015-04-01', true, 4.5),
  (2, 'Omar', 10, 1, 5200.50, NULL, '2018-09-15', true, 3.25),
  (3, 'Pia', 10, 1, 5200.50, 120, '2018-10-01', false, 4.5),
  (4, 'Quinn', 20, 1, 6400.75, 300, '2020-02-29', true, NULL),
  (5, 'Raj', 20, 4, 3100.00, 120, '2020-03-20', NULL, 2),
  (6, 'sol', 30, 4, NULL, NULL, NULL, false, 1.75),
  (7, 'Tove', NULL, 5, 2800.10, 0, '2023-12-31', true, 5);
CREATE TABLE depts (dept int, title text, city text);
INSERT INTO depts VALUES (10, 'Design', 'Oslo'), (20, 'Sales', 'Lima'), (40, 'Legal', 'Oslo'), (NULL, 'Unplaced', NULL);
