CREATE TABLE a (id int, k bigint, s text, d date, m numeric(10,2), f float8);
INSERT INTO a VALUES (1, 10, 'apple', '2024-01-31', 1.50, 0.5), (2, 10, 'a_c', '2024-02-29', -2.25, 'NaN');
INSERT INTO a VALUES (3, 25, NULL, NULL, NULL, NULL), (4, NULL, 'Éclair', '1969-12-31', 100, -1e10);
CREATE TABLE b (id int, v text);
INSERT INTO b VALUES (1, 'one'), (1, 'uno');
INSERT INTO b VALUES (3, NULL), (5, 'five');
CREATE TABLE "Mixed" ("x" int, "X" int, "two words" text);
INSERT INTO "Mixed" VALUES (1, 2, 'it''s');
CREATE VIEW ab AS SELECT a.id, s, v FROM a LEFT JOIN b ON a.id = b.id;
