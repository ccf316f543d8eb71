SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA espalier_memory;


CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;


COMMENT ON EXTENSION vector IS 'vector data type and ivfflat and hnsw access methods';


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE espalier_memory.copied (
    hash text NOT NULL COLLATE pg_catalog."C"
);


CREATE TABLE espalier_memory.format (
    format integer NOT NULL
);


CREATE TABLE espalier_memory.history (
    version bigint NOT NULL,
    "time" bigint NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL,
    id text NOT NULL,
    tags text NOT NULL,
    metadata text NOT NULL,
    text text NOT NULL
);


ALTER TABLE espalier_memory.history ALTER COLUMN version ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.history_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.memories (
    key bigint NOT NULL,
    scope bigint NOT NULL,
    "time" bigint NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    thread text COLLATE pg_catalog."C",
    run text,
    fingerprint text NOT NULL,
    id text NOT NULL,
    metadata text NOT NULL,
    terms text NOT NULL,
    text text NOT NULL
);


ALTER TABLE espalier_memory.memories ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.memories_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.postings (
    number bigint NOT NULL,
    key bigint NOT NULL
);


CREATE TABLE espalier_memory.primers (
    address text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    tags text NOT NULL,
    text text NOT NULL,
    project integer DEFAULT 0 NOT NULL
);


CREATE TABLE espalier_memory.scopes (
    scope bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    bank text NOT NULL COLLATE pg_catalog."C",
    tags text NOT NULL,
    memories bigint NOT NULL,
    length bigint NOT NULL,
    project integer DEFAULT 0 NOT NULL
);


ALTER TABLE espalier_memory.scopes ALTER COLUMN scope ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.scopes_scope_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.stale (
    key bigint NOT NULL
);


CREATE TABLE espalier_memory.terms (
    number bigint NOT NULL,
    scope bigint NOT NULL,
    memories bigint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');


ALTER TABLE espalier_memory.terms ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME espalier_memory.terms_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE espalier_memory.vectors (
    key bigint NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    vector real[] NOT NULL
);
ALTER TABLE ONLY espalier_memory.vectors ALTER COLUMN vector SET STORAGE EXTERNAL;


INSERT INTO espalier_memory.format VALUES
	(3);


INSERT INTO espalier_memory.history OVERRIDING SYSTEM VALUE VALUES
	(1, 1769868300000, 'VJJPTDrgaQUVXVNlfUazEJFX0udUVUyC', 'shop', 'sums', '[]', '{}', '"Sums are kept in dollars."');


INSERT INTO espalier_memory.memories OVERRIDING SYSTEM VALUE VALUES
	(2, 2, 1769868300000, 'VJJPTDrgaQUVXVNlfUazEJFX0udUVUyC', 'ppurEL_fWpWw8ZCDjc5ocg6LhzsQSfGm', '"sums"', 'lqg8swW6HAVI5ZPJ', 'sums', '{"run":"sums"}', '7 8 9 a b c', '"Sums are kept in cents."'),
	(3, 2, 1769868300000, 'BtWHptaP5oRzU9I33p2vMWKLz7tvd0kM', 'JdDLI5j1bUuSKrbvhKbWUZ382JrQ3t2H', '"chinese"', 'm7dt+aoou0YrcWtM', 'chinese', '{"run":"chinese"}', 'd e f g h i j k l m n a b c', '"部署之前必须先运行数据库迁移，否则订单服务无法启动。"'),
	(4, 2, 1769868300000, 'iQJObZBbHQp7mw-cd65qh0uB2ZIDPh3b', 'T2e055rELW7fjozYquY-VzrCTr5AZ7d5', '"japanese"', '8JUftKWRwo5zp9Zt', 'japanese', '{"run":"japanese"}', 'o p q r s t u a b c', '"請求書の金額はセント単位で保存する。"'),
	(5, 2, 1769868300000, '9bEqybwozsTC7xmjzIKRCwRZk5-BttWK', '-F7przJMG3f5mDwu9l8f9RfssiAWxPlX', '"thai"', 'Z/SuZtYvc5Q2UOeM', 'thai', '{"run":"thai"}', 'v w x y z 10 11 a b c', '"เกตเวย์ชำระเงินหมดเวลาหลังสามสิบวินาที"'),
	(6, 2, 1769868300000, 'tD3q0OAWy3O_cfxQKX1ilEZnzhbcBIxk', '4RG_76uKYHkEWUaAfuPLNx8k_nR857IP', '"french"', 'ymYzrL3tuy+mMwX5', 'french', '{"run":"french"}', '12 13 14 15 12 16 17 18 a b c', '"Le déploiement échoue quand le certificat est expiré."'),
	(7, 2, 1769868300000, '8wg1cmu7YkQaTewpDjEmPb1SJLTCn-iH', '7m6eNLOOsCgk1kiFjlGL9eDi5ocB5EdU', '"printer"', 'VUp7ugFe3Sn70xkj', 'printer', '{"run":"printer"}', '19 1a 1b a b c', '"Invoices are printed with wkhtmltopdf."'),
	(8, 2, 1769868300000, 'KlfF0o4i-0aJHcIn6Z_ESQebBrLJqHw5', 'JdDLI5j1bUuSKrbvhKbWUZ382JrQ3t2H', '"chinese"', 'bkFEB9tGc0N0QehD', 'neighbour', '{"run":"chinese"}', '1c 1d a b c', '"It takes a minute."'),
	(9, 3, 1769868300000, '2p6KdvJlIXlPiOAaZboKeEHghoozcQ-F', NULL, NULL, 'u0skmUTi4Dq97YeQ', 'tagged', '{}', '1i 1j 1k 1l 1m 1n 1o 1p 1q 1r 1s 1t 1u 1v', '"登录页面有十分钟的缓存。"'),
	(10, 2, 1769868300000, '6bShsNwtQ7xBB2bqfTMctoumN4E8HVUP', NULL, NULL, 'IeNix3qG3HAPa4ga', 'correction', '{"replaces":"printer"}', '1e 1f a b c 1g 1h', '"Use Typst."');


INSERT INTO espalier_memory.postings VALUES
	(7, 2),
	(8, 2),
	(9, 2),
	(10, 2),
	(10, 3),
	(10, 4),
	(10, 5),
	(10, 6),
	(10, 7),
	(10, 8),
	(10, 10),
	(11, 2),
	(11, 3),
	(11, 4),
	(11, 5),
	(11, 6),
	(11, 7),
	(11, 8),
	(11, 10),
	(12, 2),
	(12, 3),
	(12, 4),
	(12, 5),
	(12, 6),
	(12, 7),
	(12, 8),
	(12, 10),
	(13, 3),
	(14, 3),
	(15, 3),
	(16, 3),
	(17, 3),
	(18, 3),
	(19, 3),
	(20, 3),
	(21, 3),
	(22, 3),
	(23, 3),
	(24, 4),
	(25, 4),
	(26, 4),
	(27, 4),
	(28, 4),
	(29, 4),
	(30, 4),
	(31, 5),
	(32, 5),
	(33, 5),
	(34, 5),
	(35, 5),
	(36, 5),
	(37, 5),
	(38, 6),
	(39, 6),
	(40, 6),
	(41, 6),
	(42, 6),
	(43, 6),
	(44, 6),
	(45, 7),
	(46, 7),
	(47, 7),
	(48, 8),
	(49, 8),
	(50, 10),
	(51, 10),
	(52, 10),
	(53, 10),
	(54, 9),
	(55, 9),
	(56, 9),
	(57, 9),
	(58, 9),
	(59, 9),
	(60, 9),
	(61, 9),
	(62, 9),
	(63, 9),
	(64, 9),
	(65, 9),
	(66, 9),
	(67, 9);


INSERT INTO espalier_memory.primers VALUES
	('uwjcGut4xZ27O9zSAVxG7Yetmyg7gTFZ', 'shop', 'rules', '[]', '"Be brief."', 0);


INSERT INTO espalier_memory.scopes OVERRIDING SYSTEM VALUE VALUES
	(2, '33dQeUiQgNX4hTJp--UAUnZnocmploqG', 'shop', '[]', 8, 69, 0),
	(3, 'M_n94dyLTRih_DSMmmmI-vEyem3rfQZy', 'shop', '["team:a"]', 1, 14, 0);


INSERT INTO espalier_memory.terms OVERRIDING SYSTEM VALUE VALUES
	(7, 2, 1, 'sum'),
	(8, 2, 1, 'keep'),
	(9, 2, 1, 'cent'),
	(10, 2, 8, '@01'),
	(11, 2, 8, '@2026-01'),
	(12, 2, 8, '@01-31'),
	(13, 2, 1, '部署'),
	(14, 2, 1, '运行'),
	(15, 2, 1, '数据'),
	(16, 2, 1, '据库'),
	(17, 2, 1, '库'),
	(18, 2, 1, '库迁'),
	(19, 2, 1, '迁移'),
	(20, 2, 1, '订单'),
	(21, 2, 1, '服务'),
	(22, 2, 1, '无法'),
	(23, 2, 1, '启动'),
	(24, 2, 1, '請求'),
	(25, 2, 1, '求書'),
	(26, 2, 1, '書'),
	(27, 2, 1, '金額'),
	(28, 2, 1, 'セント'),
	(29, 2, 1, '単位'),
	(30, 2, 1, '保存'),
	(31, 2, 1, 'เกตเวย์'),
	(32, 2, 1, 'ชำระ'),
	(33, 2, 1, 'เงิน'),
	(34, 2, 1, 'หมด'),
	(35, 2, 1, 'เวลา'),
	(36, 2, 1, 'สามสิบ'),
	(37, 2, 1, 'วินาที'),
	(38, 2, 1, 'le'),
	(39, 2, 1, 'deploiement'),
	(40, 2, 1, 'echou'),
	(41, 2, 1, 'quand'),
	(42, 2, 1, 'certificat'),
	(43, 2, 1, 'est'),
	(44, 2, 1, 'expir'),
	(45, 2, 1, 'invoic'),
	(46, 2, 1, 'print'),
	(47, 2, 1, 'wkhtmltopdf'),
	(48, 2, 1, 'take'),
	(49, 2, 1, 'minut'),
	(50, 2, 1, 'use'),
	(51, 2, 1, 'typst'),
	(52, 2, 1, '>'),
	(53, 2, 1, '>unDh2swX4adwcs6XBby-O8'),
	(54, 3, 1, '登录'),
	(55, 3, 1, '录页'),
	(56, 3, 1, '页'),
	(57, 3, 1, '页面'),
	(58, 3, 1, '面有'),
	(59, 3, 1, '十分钟'),
	(60, 3, 1, '十分'),
	(61, 3, 1, '分钟'),
	(62, 3, 1, '缓'),
	(63, 3, 1, '缓存'),
	(64, 3, 1, '存'),
	(65, 3, 1, '@01'),
	(66, 3, 1, '@2026-01'),
	(67, 3, 1, '@01-31');


INSERT INTO espalier_memory.vectors VALUES
	(2, '["test","lengths",3]', '{0.6666667,0.6666667,0.33333334}'),
	(3, '["test","lengths",3]', '{0.91287094,0.36514837,0.18257418}'),
	(4, '["test","lengths",3]', '{0.9701425,0,0.24253562}'),
	(5, '["test","lengths",3]', '{0.80178374,0.5345225,0.26726124}'),
	(6, '["test","lengths",3]', '{0.8728716,0.4364358,0.2182179}'),
	(7, '["test","lengths",3]', '{0.80178374,0.5345225,0.26726124}'),
	(8, '["test","lengths",3]', '{0.9701425,0,0.24253562}'),
	(9, '["test","lengths",3]', '{0.9805807,0,0.19611613}'),
	(10, '["test","lengths",3]', '{0.90453404,0.30151135,0.30151135}');


SELECT pg_catalog.setval('espalier_memory.history_version_seq', 1, true);


SELECT pg_catalog.setval('espalier_memory.memories_key_seq', 10, true);


SELECT pg_catalog.setval('espalier_memory.scopes_scope_seq', 3, true);


SELECT pg_catalog.setval('espalier_memory.terms_number_seq', 67, true);


ALTER TABLE ONLY espalier_memory.copied
    ADD CONSTRAINT copied_pkey PRIMARY KEY (hash);


ALTER TABLE ONLY espalier_memory.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (version);


ALTER TABLE ONLY espalier_memory.memories
    ADD CONSTRAINT memories_address_key UNIQUE (address);


ALTER TABLE ONLY espalier_memory.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (key);


ALTER TABLE ONLY espalier_memory.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (number, key);


ALTER TABLE ONLY espalier_memory.primers
    ADD CONSTRAINT primers_pkey PRIMARY KEY (address);


ALTER TABLE ONLY espalier_memory.scopes
    ADD CONSTRAINT scopes_hash_key UNIQUE (hash);


ALTER TABLE ONLY espalier_memory.scopes
    ADD CONSTRAINT scopes_pkey PRIMARY KEY (scope);


ALTER TABLE ONLY espalier_memory.stale
    ADD CONSTRAINT stale_pkey PRIMARY KEY (key);


ALTER TABLE ONLY espalier_memory.terms
    ADD CONSTRAINT terms_pkey PRIMARY KEY (number);


ALTER TABLE ONLY espalier_memory.terms
    ADD CONSTRAINT terms_scope_term_key UNIQUE (scope, term);


ALTER TABLE ONLY espalier_memory.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (key, model);


CREATE INDEX history_address_idx ON espalier_memory.history USING btree (address);


CREATE INDEX memories_scope_key_idx ON espalier_memory.memories USING btree (scope, key);


CREATE INDEX memories_thread_key_idx ON espalier_memory.memories USING btree (thread, key) WHERE (thread IS NOT NULL);


CREATE INDEX primers_bank_idx ON espalier_memory.primers USING btree (bank);


CREATE INDEX scopes_bank_idx ON espalier_memory.scopes USING btree (bank);


ALTER TABLE ONLY espalier_memory.stale
    ADD CONSTRAINT stale_key_fkey FOREIGN KEY (key) REFERENCES espalier_memory.memories(key) ON DELETE CASCADE;


ALTER TABLE ONLY espalier_memory.vectors
    ADD CONSTRAINT vectors_key_fkey FOREIGN KEY (key) REFERENCES espalier_memory.memories(key) ON DELETE CASCADE;


