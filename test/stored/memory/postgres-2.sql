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
	(2);


INSERT INTO espalier_memory.history OVERRIDING SYSTEM VALUE VALUES
	(1, 1769868300000, 'VJJPTDrgaQUVXVNlfUazEJFX0udUVUyC', 'shop', 'sums', '[]', '{}', '"Sums are kept in dollars."');


INSERT INTO espalier_memory.memories OVERRIDING SYSTEM VALUE VALUES
	(2, 2, 1769868300000, 'VJJPTDrgaQUVXVNlfUazEJFX0udUVUyC', 'ppurEL_fWpWw8ZCDjc5ocg6LhzsQSfGm', '"sums"', 'lqg8swW6HAVI5ZPJ', 'sums', '{"run":"sums"}', '7 8 9 a b c', '"Sums are kept in cents."'),
	(3, 2, 1769868300000, 'BtWHptaP5oRzU9I33p2vMWKLz7tvd0kM', 'JdDLI5j1bUuSKrbvhKbWUZ382JrQ3t2H', '"chinese"', 'm7dt+aoou0YrcWtM', 'chinese', '{"run":"chinese"}', 'd e f g h i j k l m n o p q r s t u v w x y z 10 11 12 13 14 15 16 17 18 19 1a 1b 1c 1d 1e 1f 1g 1h 1i 1j 1k 1l 1m a b c', '"部署之前必须先运行数据库迁移，否则订单服务无法启动。"'),
	(4, 2, 1769868300000, 'iQJObZBbHQp7mw-cd65qh0uB2ZIDPh3b', 'T2e055rELW7fjozYquY-VzrCTr5AZ7d5', '"japanese"', '8JUftKWRwo5zp9Zt', 'japanese', '{"run":"japanese"}', '1n 1o 1p 1q 1r 1s 1t 1u 1v 1w 1x 1y 1z 20 21 22 23 24 25 26 27 28 29 2a 2b a b c', '"請求書の金額はセント単位で保存する。"'),
	(5, 2, 1769868300000, '9bEqybwozsTC7xmjzIKRCwRZk5-BttWK', '-F7przJMG3f5mDwu9l8f9RfssiAWxPlX', '"thai"', 'Z/SuZtYvc5Q2UOeM', 'thai', '{"run":"thai"}', '2c 2d 2e 2f 2g 2h 2i 2j 2k 2l 2m 2n 2o 2p 2q 2r 2s 2t 2u 2f 2v 2w 2x 2y 2z 30 31 32 33 34 35 36 37 38 2q 39 3a 3b a b c', '"เกตเวย์ชำระเงินหมดเวลาหลังสามสิบวินาที"'),
	(6, 2, 1769868300000, 'tD3q0OAWy3O_cfxQKX1ilEZnzhbcBIxk', '4RG_76uKYHkEWUaAfuPLNx8k_nR857IP', '"french"', 'ymYzrL3tuy+mMwX5', 'french', '{"run":"french"}', '3c 3d 3e 3f 3c 3g 3h 3i a b c', '"Le déploiement échoue quand le certificat est expiré."'),
	(7, 2, 1769868300000, '8wg1cmu7YkQaTewpDjEmPb1SJLTCn-iH', '7m6eNLOOsCgk1kiFjlGL9eDi5ocB5EdU', '"printer"', 'VUp7ugFe3Sn70xkj', 'printer', '{"run":"printer"}', '3j 3k 3l a b c', '"Invoices are printed with wkhtmltopdf."'),
	(8, 2, 1769868300000, 'KlfF0o4i-0aJHcIn6Z_ESQebBrLJqHw5', 'JdDLI5j1bUuSKrbvhKbWUZ382JrQ3t2H', '"chinese"', 'bkFEB9tGc0N0QehD', 'neighbour', '{"run":"chinese"}', '3m 3n a b c', '"It takes a minute."'),
	(9, 3, 1769868300000, '2p6KdvJlIXlPiOAaZboKeEHghoozcQ-F', NULL, NULL, 'u0skmUTi4Dq97YeQ', 'tagged', '{}', '3q 3r 3s 3t 3u 3v 3w 3x 3y 3z 40 41 42 43 44 45 46 47 48 49 4a 4b 4c 4d', '"登录页面有十分钟的缓存。"'),
	(10, 2, 1769868300000, '6bShsNwtQ7xBB2bqfTMctoumN4E8HVUP', NULL, NULL, 'IeNix3qG3HAPa4ga', 'correction', '{"replaces":"printer"}', '3o 3p a b c', '"Use Typst."');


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
	(24, 3),
	(25, 3),
	(26, 3),
	(27, 3),
	(28, 3),
	(29, 3),
	(30, 3),
	(31, 3),
	(32, 3),
	(33, 3),
	(34, 3),
	(35, 3),
	(36, 3),
	(37, 3),
	(38, 3),
	(39, 3),
	(40, 3),
	(41, 3),
	(42, 3),
	(43, 3),
	(44, 3),
	(45, 3),
	(46, 3),
	(47, 3),
	(48, 3),
	(49, 3),
	(50, 3),
	(51, 3),
	(52, 3),
	(53, 3),
	(54, 3),
	(55, 3),
	(56, 3),
	(57, 3),
	(58, 3),
	(59, 4),
	(60, 4),
	(61, 4),
	(62, 4),
	(63, 4),
	(64, 4),
	(65, 4),
	(66, 4),
	(67, 4),
	(68, 4),
	(69, 4),
	(70, 4),
	(71, 4),
	(72, 4),
	(73, 4),
	(74, 4),
	(75, 4),
	(76, 4),
	(77, 4),
	(78, 4),
	(79, 4),
	(80, 4),
	(81, 4),
	(82, 4),
	(83, 4),
	(84, 5),
	(85, 5),
	(86, 5),
	(87, 5),
	(88, 5),
	(89, 5),
	(90, 5),
	(91, 5),
	(92, 5),
	(93, 5),
	(94, 5),
	(95, 5),
	(96, 5),
	(97, 5),
	(98, 5),
	(99, 5),
	(100, 5),
	(101, 5),
	(102, 5),
	(103, 5),
	(104, 5),
	(105, 5),
	(106, 5),
	(107, 5),
	(108, 5),
	(109, 5),
	(110, 5),
	(111, 5),
	(112, 5),
	(113, 5),
	(114, 5),
	(115, 5),
	(116, 5),
	(117, 5),
	(118, 5),
	(119, 5),
	(120, 6),
	(121, 6),
	(122, 6),
	(123, 6),
	(124, 6),
	(125, 6),
	(126, 6),
	(127, 7),
	(128, 7),
	(129, 7),
	(130, 8),
	(131, 8),
	(132, 10),
	(133, 10),
	(134, 9),
	(135, 9),
	(136, 9),
	(137, 9),
	(138, 9),
	(139, 9),
	(140, 9),
	(141, 9),
	(142, 9),
	(143, 9),
	(144, 9),
	(145, 9),
	(146, 9),
	(147, 9),
	(148, 9),
	(149, 9),
	(150, 9),
	(151, 9),
	(152, 9),
	(153, 9),
	(154, 9),
	(155, 9),
	(156, 9),
	(157, 9);


INSERT INTO espalier_memory.primers VALUES
	('uwjcGut4xZ27O9zSAVxG7Yetmyg7gTFZ', 'shop', 'rules', '[]', '"Be brief."', 0);


INSERT INTO espalier_memory.scopes OVERRIDING SYSTEM VALUE VALUES
	(2, '33dQeUiQgNX4hTJp--UAUnZnocmploqG', 'shop', '[]', 8, 151, 0),
	(3, 'M_n94dyLTRih_DSMmmmI-vEyem3rfQZy', 'shop', '["team:a"]', 1, 24, 0);


INSERT INTO espalier_memory.terms OVERRIDING SYSTEM VALUE VALUES
	(7, 2, 1, 'sum'),
	(8, 2, 1, 'keep'),
	(9, 2, 1, 'cent'),
	(10, 2, 8, '@01'),
	(11, 2, 8, '@2026-01'),
	(12, 2, 8, '@01-31'),
	(13, 2, 1, '部'),
	(14, 2, 1, '部署'),
	(15, 2, 1, '署'),
	(16, 2, 1, '署之'),
	(17, 2, 1, '之'),
	(18, 2, 1, '之前'),
	(19, 2, 1, '前'),
	(20, 2, 1, '前必'),
	(21, 2, 1, '必'),
	(22, 2, 1, '必须'),
	(23, 2, 1, '须'),
	(24, 2, 1, '须先'),
	(25, 2, 1, '先'),
	(26, 2, 1, '先运'),
	(27, 2, 1, '运'),
	(28, 2, 1, '运行'),
	(29, 2, 1, '行'),
	(30, 2, 1, '行数'),
	(31, 2, 1, '数'),
	(32, 2, 1, '数据'),
	(33, 2, 1, '据'),
	(34, 2, 1, '据库'),
	(35, 2, 1, '库'),
	(36, 2, 1, '库迁'),
	(37, 2, 1, '迁'),
	(38, 2, 1, '迁移'),
	(39, 2, 1, '移'),
	(40, 2, 1, '否'),
	(41, 2, 1, '否则'),
	(42, 2, 1, '则'),
	(43, 2, 1, '则订'),
	(44, 2, 1, '订'),
	(45, 2, 1, '订单'),
	(46, 2, 1, '单'),
	(47, 2, 1, '单服'),
	(48, 2, 1, '服'),
	(49, 2, 1, '服务'),
	(50, 2, 1, '务'),
	(51, 2, 1, '务无'),
	(52, 2, 1, '无'),
	(53, 2, 1, '无法'),
	(54, 2, 1, '法'),
	(55, 2, 1, '法启'),
	(56, 2, 1, '启'),
	(57, 2, 1, '启动'),
	(58, 2, 1, '动'),
	(59, 2, 1, '請'),
	(60, 2, 1, '請求'),
	(61, 2, 1, '求'),
	(62, 2, 1, '求書'),
	(63, 2, 1, '書'),
	(64, 2, 1, '書の'),
	(65, 2, 1, 'の金'),
	(66, 2, 1, '金'),
	(67, 2, 1, '金額'),
	(68, 2, 1, '額'),
	(69, 2, 1, '額は'),
	(70, 2, 1, 'はセ'),
	(71, 2, 1, 'セン'),
	(72, 2, 1, 'ント'),
	(73, 2, 1, 'ト単'),
	(74, 2, 1, '単'),
	(75, 2, 1, '単位'),
	(76, 2, 1, '位'),
	(77, 2, 1, '位で'),
	(78, 2, 1, 'で保'),
	(79, 2, 1, '保'),
	(80, 2, 1, '保存'),
	(81, 2, 1, '存'),
	(82, 2, 1, '存す'),
	(83, 2, 1, 'する'),
	(84, 2, 1, 'เก'),
	(85, 2, 1, 'กต'),
	(86, 2, 1, 'ตเ'),
	(87, 2, 1, 'เว'),
	(88, 2, 1, 'วย'),
	(89, 2, 1, 'ย์'),
	(90, 2, 1, '์ช'),
	(91, 2, 1, 'ชํ'),
	(92, 2, 1, 'ํา'),
	(93, 2, 1, 'าร'),
	(94, 2, 1, 'ระ'),
	(95, 2, 1, 'ะเ'),
	(96, 2, 1, 'เง'),
	(97, 2, 1, 'งิ'),
	(98, 2, 1, 'ิน'),
	(99, 2, 1, 'นห'),
	(100, 2, 1, 'หม'),
	(101, 2, 1, 'มด'),
	(102, 2, 1, 'ดเ'),
	(103, 2, 1, 'วล'),
	(104, 2, 1, 'ลา'),
	(105, 2, 1, 'าห'),
	(106, 2, 1, 'หล'),
	(107, 2, 1, 'ลั'),
	(108, 2, 1, 'ัง'),
	(109, 2, 1, 'งส'),
	(110, 2, 1, 'สา'),
	(111, 2, 1, 'าม'),
	(112, 2, 1, 'มส'),
	(113, 2, 1, 'สิ'),
	(114, 2, 1, 'ิบ'),
	(115, 2, 1, 'บว'),
	(116, 2, 1, 'วิ'),
	(117, 2, 1, 'นา'),
	(118, 2, 1, 'าท'),
	(119, 2, 1, 'ที'),
	(120, 2, 1, 'le'),
	(121, 2, 1, 'deploiement'),
	(122, 2, 1, 'echou'),
	(123, 2, 1, 'quand'),
	(124, 2, 1, 'certificat'),
	(125, 2, 1, 'est'),
	(126, 2, 1, 'expir'),
	(127, 2, 1, 'invoic'),
	(128, 2, 1, 'print'),
	(129, 2, 1, 'wkhtmltopdf'),
	(130, 2, 1, 'take'),
	(131, 2, 1, 'minut'),
	(132, 2, 1, 'use'),
	(133, 2, 1, 'typst'),
	(134, 3, 1, '登'),
	(135, 3, 1, '登录'),
	(136, 3, 1, '录'),
	(137, 3, 1, '录页'),
	(138, 3, 1, '页'),
	(139, 3, 1, '页面'),
	(140, 3, 1, '面'),
	(141, 3, 1, '面有'),
	(142, 3, 1, '有'),
	(143, 3, 1, '有十'),
	(144, 3, 1, '十'),
	(145, 3, 1, '十分'),
	(146, 3, 1, '分'),
	(147, 3, 1, '分钟'),
	(148, 3, 1, '钟'),
	(149, 3, 1, '钟的'),
	(150, 3, 1, '的'),
	(151, 3, 1, '的缓'),
	(152, 3, 1, '缓'),
	(153, 3, 1, '缓存'),
	(154, 3, 1, '存'),
	(155, 3, 1, '@01'),
	(156, 3, 1, '@2026-01'),
	(157, 3, 1, '@01-31');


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


SELECT pg_catalog.setval('espalier_memory.terms_number_seq', 157, true);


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


ALTER TABLE ONLY espalier_memory.vectors
    ADD CONSTRAINT vectors_key_fkey FOREIGN KEY (key) REFERENCES espalier_memory.memories(key) ON DELETE CASCADE;


