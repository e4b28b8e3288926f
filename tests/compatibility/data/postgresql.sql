--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: celeryflow_alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: celeryflow_alerts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_alerts (
    cause text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL
);


--
-- Name: celeryflow_controls; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_controls (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    at double precision NOT NULL
);


--
-- Name: celeryflow_definitions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_definitions (
    digest text NOT NULL COLLATE pg_catalog."C",
    flow text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C",
    first_seen double precision NOT NULL
);


--
-- Name: celeryflow_edges; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_edges (
    run_id bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_flows; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_flows (
    name text NOT NULL COLLATE pg_catalog."C",
    definition text NOT NULL COLLATE pg_catalog."C",
    timeline text NOT NULL COLLATE pg_catalog."C",
    calendar text COLLATE pg_catalog."C",
    scheduled_until double precision,
    alerted_until double precision
);


--
-- Name: celeryflow_gates; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_gates (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    lane integer DEFAULT 0 NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    upstream text COLLATE pg_catalog."C",
    upstream_key text COLLATE pg_catalog."C",
    upstream_node text COLLATE pg_catalog."C",
    any_end boolean DEFAULT false NOT NULL,
    detail text COLLATE pg_catalog."C",
    due_at double precision,
    opened boolean DEFAULT false NOT NULL,
    stale boolean DEFAULT false NOT NULL
);


--
-- Name: celeryflow_gates_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.celeryflow_gates_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: celeryflow_gates_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.celeryflow_gates_id_seq OWNED BY public.celeryflow_gates.id;


--
-- Name: celeryflow_history; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_history (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    flow text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    what text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    until double precision,
    node text COLLATE pg_catalog."C",
    shard integer,
    generation integer,
    attempt integer,
    detail text COLLATE pg_catalog."C",
    traceback text COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    task_id text COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_history_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.celeryflow_history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: celeryflow_history_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.celeryflow_history_id_seq OWNED BY public.celeryflow_history.id;


--
-- Name: celeryflow_logs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_logs (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    shard integer,
    generation integer NOT NULL,
    attempt integer NOT NULL,
    text text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_logs_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.celeryflow_logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: celeryflow_logs_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.celeryflow_logs_id_seq OWNED BY public.celeryflow_logs.id;


--
-- Name: celeryflow_marks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_marks (
    name text NOT NULL COLLATE pg_catalog."C",
    value double precision NOT NULL
);


--
-- Name: celeryflow_notifications; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_notifications (
    flow text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    payload text NOT NULL COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    at double precision NOT NULL
);


--
-- Name: celeryflow_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_outbox (
    id bigint NOT NULL,
    flow text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    payload text NOT NULL COLLATE pg_catalog."C",
    due_at double precision NOT NULL
);


--
-- Name: celeryflow_outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.celeryflow_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: celeryflow_outbox_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.celeryflow_outbox_id_seq OWNED BY public.celeryflow_outbox.id;


--
-- Name: celeryflow_partitions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_partitions (
    flow text NOT NULL COLLATE pg_catalog."C",
    period text NOT NULL COLLATE pg_catalog."C",
    rank double precision NOT NULL,
    members text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_run_slots; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_run_slots (
    run_id bigint NOT NULL,
    flow text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_runs (
    id bigint NOT NULL,
    flow text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    definition text NOT NULL COLLATE pg_catalog."C",
    rank double precision NOT NULL,
    suffix text NOT NULL COLLATE pg_catalog."C",
    params text COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    backfill text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    version integer DEFAULT 0 NOT NULL,
    generation integer DEFAULT 1 NOT NULL,
    unfinished integer DEFAULT 0 NOT NULL,
    moving integer DEFAULT 0 NOT NULL,
    shut integer DEFAULT 0 NOT NULL,
    notified integer DEFAULT 0 NOT NULL,
    begun boolean DEFAULT false NOT NULL,
    stale boolean DEFAULT false NOT NULL,
    late boolean DEFAULT false NOT NULL,
    pruned boolean DEFAULT false NOT NULL,
    error text COLLATE pg_catalog."C",
    deadline double precision,
    ended_at double precision
);


--
-- Name: celeryflow_runs_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.celeryflow_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: celeryflow_runs_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.celeryflow_runs_id_seq OWNED BY public.celeryflow_runs.id;


--
-- Name: celeryflow_shards; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_shards (
    run_id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    site text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    attempt integer DEFAULT 1 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    losses integer DEFAULT 0 NOT NULL,
    lane integer,
    due_at double precision,
    item text NOT NULL COLLATE pg_catalog."C",
    result text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_steps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_steps (
    run_id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    lane integer NOT NULL,
    flow text NOT NULL COLLATE pg_catalog."C",
    rank double precision NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    generation integer DEFAULT 1 NOT NULL,
    attempt integer DEFAULT 1 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    losses integer DEFAULT 0 NOT NULL,
    unresolved integer DEFAULT 0 NOT NULL,
    satisfied integer DEFAULT 0 NOT NULL,
    blocked integer DEFAULT 0 NOT NULL,
    shut integer DEFAULT 0 NOT NULL,
    urgency integer DEFAULT 0 NOT NULL,
    has_run boolean DEFAULT false NOT NULL,
    shards integer,
    chord text COLLATE pg_catalog."C",
    site text COLLATE pg_catalog."C",
    queue text COLLATE pg_catalog."C",
    hold text COLLATE pg_catalog."C",
    placed text COLLATE pg_catalog."C",
    ticket text COLLATE pg_catalog."C",
    token text COLLATE pg_catalog."C",
    worker text COLLATE pg_catalog."C",
    carrier text COLLATE pg_catalog."C",
    since double precision,
    sent_at double precision,
    started_at double precision,
    ended_at double precision,
    lease_until double precision,
    deadline double precision,
    memo text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    result text COLLATE pg_catalog."C"
);


--
-- Name: celeryflow_strays; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_strays (
    token text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    worker text NOT NULL COLLATE pg_catalog."C",
    carrier text NOT NULL COLLATE pg_catalog."C",
    hold text COLLATE pg_catalog."C",
    placed text COLLATE pg_catalog."C",
    lease_until double precision NOT NULL
);


--
-- Name: celeryflow_workers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.celeryflow_workers (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    profile text NOT NULL COLLATE pg_catalog."C",
    busy integer DEFAULT 0 NOT NULL,
    load double precision NOT NULL,
    memory double precision NOT NULL,
    worked_at double precision NOT NULL,
    alive_until double precision NOT NULL
);


--
-- Name: celeryflow_gates id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_gates ALTER COLUMN id SET DEFAULT nextval('public.celeryflow_gates_id_seq'::regclass);


--
-- Name: celeryflow_history id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_history ALTER COLUMN id SET DEFAULT nextval('public.celeryflow_history_id_seq'::regclass);


--
-- Name: celeryflow_logs id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_logs ALTER COLUMN id SET DEFAULT nextval('public.celeryflow_logs_id_seq'::regclass);


--
-- Name: celeryflow_outbox id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_outbox ALTER COLUMN id SET DEFAULT nextval('public.celeryflow_outbox_id_seq'::regclass);


--
-- Name: celeryflow_runs id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_runs ALTER COLUMN id SET DEFAULT nextval('public.celeryflow_runs_id_seq'::regclass);


--
-- Data for Name: celeryflow_alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_alembic_version VALUES ('0001');


--
-- Data for Name: celeryflow_alerts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_alerts VALUES ('deadline:approval:run:late/1', 56);


--
-- Data for Name: celeryflow_controls; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_controls VALUES ('limit', 'ledger', '1', 'operator', 1704888002.1977077);
INSERT INTO public.celeryflow_controls VALUES ('limit', 'gateway', '1', 'operator', 1704888002.8120258);
INSERT INTO public.celeryflow_controls VALUES ('limit', 'closed', '0', 'operator', 1704888002.814148);
INSERT INTO public.celeryflow_controls VALUES ('cap', 'capped', '1', 'operator', 1704888002.8149865);
INSERT INTO public.celeryflow_controls VALUES ('drain', 'south', 'east', 'operator', 1704888002.8160274);
INSERT INTO public.celeryflow_controls VALUES ('params', 'configured', '{"rate":{"$cf":["decimal","0.25"]}}', 'operator', 1704888002.8246996);
INSERT INTO public.celeryflow_controls VALUES ('pause', 'paused', 'paused', 'operator', 1704888002.8261461);
INSERT INTO public.celeryflow_controls VALUES ('pause', 'backfilled', 'paused', 'operator', 1704888002.826991);
INSERT INTO public.celeryflow_controls VALUES ('failover', 'north', 'east', 'celeryflow', 1704888009.880486);
INSERT INTO public.celeryflow_controls VALUES ('limit', 'contended', '0', 'operator', 1704888010.3824844);


--
-- Data for Name: celeryflow_definitions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_definitions VALUES ('f7aee4bf66fce981964de752', 'plain', '{"name":"plain","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.8286362);
INSERT INTO public.celeryflow_definitions VALUES ('07550570601c01fe8383de29', 'archived', '{"name":"archived","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.932657);
INSERT INTO public.celeryflow_definitions VALUES ('4d825f20a9865b57c7fdfe24', 'running', '{"name":"running","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9374363);
INSERT INTO public.celeryflow_definitions VALUES ('3044aca3ba88b0fe0a7922d3', 'retrying', '{"name":"retrying","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":1,"retry_delay":1800.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":1,"retry_delay":1800.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":1,"retry_delay":1800.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.941344);
INSERT INTO public.celeryflow_definitions VALUES ('b76d19721dca87e0a79073a6', 'failing', '{"name":"failing","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.944941);
INSERT INTO public.celeryflow_definitions VALUES ('4846d1122968cb894f4b711d', 'manual', '{"name":"manual","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"manual"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9486544);
INSERT INTO public.celeryflow_definitions VALUES ('ec72a06f824d44fe86ae0078', 'idempotent', '{"name":"idempotent","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9519577);
INSERT INTO public.celeryflow_definitions VALUES ('266fda17c22873d14f7b5990', 'branching', '{"name":"branching","nodes":{"amount":{"name":"amount","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"review":{"name":"review","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"reject":{"name":"reject","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"compensate":{"name":"compensate","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"report":{"name":"report","queue":"celery","join":"any","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"amount","target":"review","kind":"when"},{"source":"amount","target":"reject","kind":"plain"},{"source":"reject","target":"compensate","kind":"failed"},{"source":"reject","target":"report","kind":"always"},{"source":"amount","target":"report","kind":"plain"},{"source":"compensate","target":"report","kind":"plain"},{"source":"review","target":"report","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.955761);
INSERT INTO public.celeryflow_definitions VALUES ('ab3b1b01987aeb1e793f75f7', 'versioned', '{"name":"versioned","nodes":{"original":{"name":"original","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"added":{"name":"added","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"original","target":"added","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9592686);
INSERT INTO public.celeryflow_definitions VALUES ('7f3b97385d1b2f8868fe18d2', 'expiring', '{"name":"expiring","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9624376);
INSERT INTO public.celeryflow_definitions VALUES ('37be7ed0ef60dc7bd3b56365', 'polling', '{"name":"polling","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.965648);
INSERT INTO public.celeryflow_definitions VALUES ('40c6965b2373ea5b961ffbc0', 'limited', '{"name":"limited","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":"ledger","resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9688456);
INSERT INTO public.celeryflow_definitions VALUES ('2fd682f21c1966f56901771e', 'revoked', '{"name":"revoked","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":"gateway","resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9718902);
INSERT INTO public.celeryflow_definitions VALUES ('eb5fd77bba8103a9822ea42e', 'closed', '{"name":"closed","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":"closed","resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9754496);
INSERT INTO public.celeryflow_definitions VALUES ('21937f88e6cf8445e7e4ab7d', 'placed', '{"name":"placed","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[["gpu",1.0]],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.9786484);
INSERT INTO public.celeryflow_definitions VALUES ('c6d006ee9f7dad790f529d45', 'serial', '{"name":"serial","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":1,"dispatch":"broker"}', 1704888002.9819357);
INSERT INTO public.celeryflow_definitions VALUES ('8aef25e2b5bd757ec87c7635', 'paused', '{"name":"paused","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.992628);
INSERT INTO public.celeryflow_definitions VALUES ('92463bc3fc6430349c17eaf7', 'drained', '{"name":"drained","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":"closed","resources":[],"site":"south","transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888002.996917);
INSERT INTO public.celeryflow_definitions VALUES ('e857f593e136c162ece97bc9', 'configured', '{"name":"configured","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0005836);
INSERT INTO public.celeryflow_definitions VALUES ('ad7203d8057a2aa98d9aaf13', 'sharded', '{"name":"sharded","nodes":{"items":{"name":"items","queue":"celery","join":"all","needs":[],"sharded":true,"parallelism":2,"max_retries":1,"retry_delay":1800.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.004322);
INSERT INTO public.celeryflow_definitions VALUES ('8e39221ada68e0820a748089', 'failed_shard', '{"name":"failed_shard","nodes":{"items":{"name":"items","queue":"celery","join":"all","needs":[],"sharded":true,"parallelism":2,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.007663);
INSERT INTO public.celeryflow_definitions VALUES ('c30d275bb868cd7647b122fe', 'approval', '{"name":"approval","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0109644);
INSERT INTO public.celeryflow_definitions VALUES ('7ca1331c1994ca674e68725a', 'sleeping', '{"name":"sleeping","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0253844);
INSERT INTO public.celeryflow_definitions VALUES ('0ee12d55759959f0ecd1b688', 'typed', '{"name":"typed","nodes":{"tagged":{"name":"tagged","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"position":{"name":"position","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"payment":{"name":"payment","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"unannotated":{"name":"unannotated","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"received":{"name":"received","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"tagged","target":"received","kind":"plain"},{"source":"position","target":"received","kind":"plain"},{"source":"payment","target":"received","kind":"plain"},{"source":"unannotated","target":"received","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0332172);
INSERT INTO public.celeryflow_definitions VALUES ('22ee0ca1b28ce562ffaa1605', 'source', '{"name":"source","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0475674);
INSERT INTO public.celeryflow_definitions VALUES ('6a14e23fbcabe57bbf89bb66', 'consumer', '{"name":"consumer","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[{"flow":"source","shift":null,"span":null,"pick":"all","node":null,"match":{},"optional":false,"max_age":null,"state":"succeeded"}],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0523841);
INSERT INTO public.celeryflow_definitions VALUES ('3e011df8d85ff19e46c8562b', 'report', '{"name":"report","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[{"flow":"consumer","shift":null,"span":null,"pick":"all","node":null,"match":{},"optional":false,"max_age":null,"state":"ended"}],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.065702);
INSERT INTO public.celeryflow_definitions VALUES ('3af335042c2daee7986a83cb', 'redone', '{"name":"redone","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.070839);
INSERT INTO public.celeryflow_definitions VALUES ('224c81b49787411d9ba2ffb6', 'redo_consumer', '{"name":"redo_consumer","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[{"flow":"redone","shift":null,"span":null,"pick":"all","node":null,"match":{},"optional":false,"max_age":null,"state":"succeeded"}],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0766735);
INSERT INTO public.celeryflow_definitions VALUES ('86a41cede633145a2da1eafa', 'marked', '{"name":"marked","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0829632);
INSERT INTO public.celeryflow_definitions VALUES ('554858bfcb22ba75e146d4a0', 'mark_consumer', '{"name":"mark_consumer","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[{"flow":"marked","shift":null,"span":null,"pick":"all","node":null,"match":{},"optional":false,"max_age":null,"state":"ended"}],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0870264);
INSERT INTO public.celeryflow_definitions VALUES ('38353a557a473f6167fee913', 'lookback', '{"name":"lookback","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.0999236);
INSERT INTO public.celeryflow_definitions VALUES ('93b9051b63c86ceb0ecfa012', 'node_consumer', '{"name":"node_consumer","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[{"flow":"source","shift":null,"span":null,"pick":"all","node":"work","match":{},"optional":false,"max_age":null,"state":"succeeded"}],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.1196713);
INSERT INTO public.celeryflow_definitions VALUES ('8f5524eb377ec99a06d9247a', 'newest_consumer', '{"name":"newest_consumer","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[{"flow":"source","shift":null,"span":null,"pick":"newest","node":null,"match":{},"optional":false,"max_age":86400.0,"state":"succeeded"}],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.1251502);
INSERT INTO public.celeryflow_definitions VALUES ('341e9953d79ee5853d90d3d6', 'holdings', '{"name":"holdings","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":"2024-01-01","until":null},"has_calendar":false,"partitions":[["fund",null]],"needs":[],"sequential":true,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.1407878);
INSERT INTO public.celeryflow_definitions VALUES ('edcc25f9419dde6f04379d0c', 'valuation', '{"name":"valuation","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[{"flow":"holdings","shift":null,"span":null,"pick":"all","node":null,"match":{},"optional":false,"max_age":null,"state":"succeeded"}],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.159858);
INSERT INTO public.celeryflow_definitions VALUES ('a48450c58e544a01caa93938', 'latest', '{"name":"latest","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":true,"covers":"previous","since":null,"until":"2024-01-05"},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"latest","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.1686416);
INSERT INTO public.celeryflow_definitions VALUES ('1c68c601a920a1ef651417c0', 'backfilled', '{"name":"backfilled","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"UTC","day_starts":null,"schedule":null,"covers":null,"since":null,"until":null},"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888003.173416);
INSERT INTO public.celeryflow_definitions VALUES ('e108dc9001303205e63ac1ef', 'capped', '{"name":"capped","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"capped","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('e61fecc63017e3ad44dc985a', 'contended', '{"name":"contended","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":"contended","resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('c6938ba7081205a1bb3bb121', 'late', '{"name":"late","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":2.0,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('52749c3e2fa17ec0e2a6ce59', 'local', '{"name":"local","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"local"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('b2e3cb2f9d97a9c6a9aeab6b', 'queued', '{"name":"queued","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"offline","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":5,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('9a81661b4024b25611f60b53', 'queued_lanes', '{"name":"queued_lanes","nodes":{"items":{"name":"items","queue":"celery","join":"all","needs":[],"sharded":true,"parallelism":2,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('cf2135c07d13ab5c86f5c052', 'scheduled', '{"name":"scheduled","nodes":{"first":{"name":"first","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"work":{"name":"work","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"},"last":{"name":"last","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[{"source":"first","target":"work","kind":"plain"},{"source":"first","target":"last","kind":"plain"},{"source":"work","target":"last","kind":"plain"}],"timeline":{"period":"day","timezone":"America/New_York","day_starts":null,"schedule":"30 1 * * *","covers":"previous","since":"2024-01-05","until":"2024-01-15"},"has_calendar":true,"partitions":[],"needs":[],"sequential":true,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);
INSERT INTO public.celeryflow_definitions VALUES ('5b187fb3b9f79b8cea6a8309', 'versioned', '{"name":"versioned","nodes":{"original":{"name":"original","queue":"celery","join":"all","needs":[],"sharded":false,"parallelism":null,"max_retries":0,"retry_delay":1.0,"time_limit":null,"priority":0,"limit":null,"resources":[],"site":null,"transactional":false,"rerun":"auto"}},"edges":[],"timeline":null,"has_calendar":false,"partitions":[],"needs":[],"sequential":false,"catchup":"all","deadline":null,"fail_fast":false,"max_active_runs":null,"dispatch":"broker"}', 1704888004.6113744);


--
-- Data for Name: celeryflow_edges; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_edges VALUES (3, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (4, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (8, 'compensate', 'report', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (10, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (11, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (12, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (14, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (15, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (16, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (17, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (17, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (17, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (18, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (22, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (23, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (25, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (26, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (32, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (34, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (39, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (40, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (41, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (42, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (42, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (42, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (46, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (46, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (46, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (24, 'work', 'last', 'blocked');
INSERT INTO public.celeryflow_edges VALUES (33, 'work', 'last', 'unsatisfied');
INSERT INTO public.celeryflow_edges VALUES (3, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (3, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (7, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (7, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'amount', 'review', 'unsatisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'amount', 'reject', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'amount', 'report', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'review', 'report', 'unsatisfied');
INSERT INTO public.celeryflow_edges VALUES (9, 'original', 'added', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (10, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (10, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (11, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (11, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (12, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (12, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (13, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (13, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (14, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (14, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (15, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (15, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (16, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (16, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (18, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (18, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (19, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (19, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (22, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (22, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (23, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (23, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (24, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (24, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (25, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (25, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (26, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (26, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (27, 'tagged', 'received', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (27, 'position', 'received', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (27, 'payment', 'received', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (27, 'unannotated', 'received', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (6, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (28, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (29, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (29, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (33, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (33, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (31, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (31, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (35, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (35, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (34, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (34, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (36, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (36, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (37, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (37, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (38, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (38, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (40, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (40, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (39, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (39, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (41, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (41, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (43, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (1, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (7, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'reject', 'compensate', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (8, 'reject', 'report', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (5, 'work', 'last', 'blocked');
INSERT INTO public.celeryflow_edges VALUES (19, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (28, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (36, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (35, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (38, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (29, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (32, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (43, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (37, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (30, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (30, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (30, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (44, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (44, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (45, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (45, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (44, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (45, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (13, 'work', 'last', 'blocked');
INSERT INTO public.celeryflow_edges VALUES (31, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (47, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (49, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (49, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (49, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (50, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (50, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (50, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (51, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (51, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (51, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (52, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (52, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (52, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (1, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (1, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (5, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (5, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (4, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (4, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (43, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (47, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (47, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (48, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (48, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (53, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (53, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (48, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (53, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (32, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (54, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (54, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (54, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (55, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (55, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (55, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (56, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (56, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (56, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (57, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (58, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (59, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (60, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (60, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (60, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (57, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (57, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (6, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (58, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (58, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (59, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (59, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (6, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (61, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (61, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (28, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (61, 'work', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (62, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (62, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (62, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (63, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (63, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (63, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (64, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (64, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (64, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (65, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (65, 'first', 'last', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (65, 'first', 'work', 'satisfied');
INSERT INTO public.celeryflow_edges VALUES (67, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (67, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (67, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (68, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (68, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (68, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (69, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (69, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (69, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (70, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (70, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (70, 'work', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (71, 'first', 'work', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (71, 'first', 'last', 'unchecked');
INSERT INTO public.celeryflow_edges VALUES (71, 'work', 'last', 'unchecked');


--
-- Data for Name: celeryflow_flows; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_flows VALUES ('plain', 'f7aee4bf66fce981964de752', '', NULL, NULL, 1704888002.8286362);
INSERT INTO public.celeryflow_flows VALUES ('archived', '07550570601c01fe8383de29', '', NULL, NULL, 1704888002.932657);
INSERT INTO public.celeryflow_flows VALUES ('running', '4d825f20a9865b57c7fdfe24', '', NULL, NULL, 1704888002.9374363);
INSERT INTO public.celeryflow_flows VALUES ('retrying', '3044aca3ba88b0fe0a7922d3', '', NULL, NULL, 1704888002.941344);
INSERT INTO public.celeryflow_flows VALUES ('failing', 'b76d19721dca87e0a79073a6', '', NULL, NULL, 1704888002.944941);
INSERT INTO public.celeryflow_flows VALUES ('manual', '4846d1122968cb894f4b711d', '', NULL, NULL, 1704888002.9486544);
INSERT INTO public.celeryflow_flows VALUES ('idempotent', 'ec72a06f824d44fe86ae0078', '', NULL, NULL, 1704888002.9519577);
INSERT INTO public.celeryflow_flows VALUES ('branching', '266fda17c22873d14f7b5990', '', NULL, NULL, 1704888002.955761);
INSERT INTO public.celeryflow_flows VALUES ('expiring', '7f3b97385d1b2f8868fe18d2', '', NULL, NULL, 1704888002.9624376);
INSERT INTO public.celeryflow_flows VALUES ('polling', '37be7ed0ef60dc7bd3b56365', '', NULL, NULL, 1704888002.965648);
INSERT INTO public.celeryflow_flows VALUES ('limited', '40c6965b2373ea5b961ffbc0', '', NULL, NULL, 1704888002.9688456);
INSERT INTO public.celeryflow_flows VALUES ('revoked', '2fd682f21c1966f56901771e', '', NULL, NULL, 1704888002.9718902);
INSERT INTO public.celeryflow_flows VALUES ('closed', 'eb5fd77bba8103a9822ea42e', '', NULL, NULL, 1704888002.9754496);
INSERT INTO public.celeryflow_flows VALUES ('placed', '21937f88e6cf8445e7e4ab7d', '', NULL, NULL, 1704888002.9786484);
INSERT INTO public.celeryflow_flows VALUES ('serial', 'c6d006ee9f7dad790f529d45', '', NULL, NULL, 1704888002.9819357);
INSERT INTO public.celeryflow_flows VALUES ('paused', '8aef25e2b5bd757ec87c7635', '', NULL, NULL, 1704888002.992628);
INSERT INTO public.celeryflow_flows VALUES ('drained', '92463bc3fc6430349c17eaf7', '', NULL, NULL, 1704888002.996917);
INSERT INTO public.celeryflow_flows VALUES ('configured', 'e857f593e136c162ece97bc9', '', NULL, NULL, 1704888003.0005836);
INSERT INTO public.celeryflow_flows VALUES ('sharded', 'ad7203d8057a2aa98d9aaf13', '', NULL, NULL, 1704888003.004322);
INSERT INTO public.celeryflow_flows VALUES ('failed_shard', '8e39221ada68e0820a748089', '', NULL, NULL, 1704888003.007663);
INSERT INTO public.celeryflow_flows VALUES ('approval', 'c30d275bb868cd7647b122fe', '', NULL, NULL, 1704888003.0109644);
INSERT INTO public.celeryflow_flows VALUES ('sleeping', '7ca1331c1994ca674e68725a', '', NULL, NULL, 1704888003.0253844);
INSERT INTO public.celeryflow_flows VALUES ('typed', '0ee12d55759959f0ecd1b688', '', NULL, NULL, 1704888003.0332172);
INSERT INTO public.celeryflow_flows VALUES ('source', '22ee0ca1b28ce562ffaa1605', 'day in UTC', NULL, NULL, 1704888003.0475674);
INSERT INTO public.celeryflow_flows VALUES ('consumer', '6a14e23fbcabe57bbf89bb66', 'day in UTC', NULL, NULL, 1704888003.0523841);
INSERT INTO public.celeryflow_flows VALUES ('report', '3e011df8d85ff19e46c8562b', 'day in UTC', NULL, NULL, 1704888003.065702);
INSERT INTO public.celeryflow_flows VALUES ('redone', '3af335042c2daee7986a83cb', 'day in UTC', NULL, NULL, 1704888003.070839);
INSERT INTO public.celeryflow_flows VALUES ('redo_consumer', '224c81b49787411d9ba2ffb6', 'day in UTC', NULL, NULL, 1704888003.0766735);
INSERT INTO public.celeryflow_flows VALUES ('marked', '86a41cede633145a2da1eafa', 'day in UTC', NULL, NULL, 1704888003.0829632);
INSERT INTO public.celeryflow_flows VALUES ('mark_consumer', '554858bfcb22ba75e146d4a0', 'day in UTC', NULL, NULL, 1704888003.0870264);
INSERT INTO public.celeryflow_flows VALUES ('lookback', '38353a557a473f6167fee913', 'day in UTC', NULL, NULL, 1704888003.0999236);
INSERT INTO public.celeryflow_flows VALUES ('node_consumer', '93b9051b63c86ceb0ecfa012', 'day in UTC', NULL, NULL, 1704888003.1196713);
INSERT INTO public.celeryflow_flows VALUES ('newest_consumer', '8f5524eb377ec99a06d9247a', 'day in UTC', NULL, NULL, 1704888003.1251502);
INSERT INTO public.celeryflow_flows VALUES ('holdings', '341e9953d79ee5853d90d3d6', 'day in UTC', NULL, NULL, 1704888003.1407878);
INSERT INTO public.celeryflow_flows VALUES ('valuation', 'edcc25f9419dde6f04379d0c', 'day in UTC', NULL, NULL, 1704888003.159858);
INSERT INTO public.celeryflow_flows VALUES ('latest', 'a48450c58e544a01caa93938', 'day in UTC', NULL, 1704888003.1686416, 1704888003.1686416);
INSERT INTO public.celeryflow_flows VALUES ('backfilled', '1c68c601a920a1ef651417c0', 'day in UTC', NULL, NULL, 1704888003.173416);
INSERT INTO public.celeryflow_flows VALUES ('capped', 'e108dc9001303205e63ac1ef', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('contended', 'e61fecc63017e3ad44dc985a', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('late', 'c6938ba7081205a1bb3bb121', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('local', '52749c3e2fa17ec0e2a6ce59', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('queued', 'b2e3cb2f9d97a9c6a9aeab6b', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('queued_lanes', '9a81661b4024b25611f60b53', '', NULL, NULL, 1704888004.6113744);
INSERT INTO public.celeryflow_flows VALUES ('versioned', '5b187fb3b9f79b8cea6a8309', '', NULL, NULL, 1704888002.9592686);
INSERT INTO public.celeryflow_flows VALUES ('scheduled', 'cf2135c07d13ab5c86f5c052', 'day in America/New_York', '[738889, "1100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111110011111001111100111"]', 1704868200, 1704888004.6113744);


--
-- Data for Name: celeryflow_gates; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_gates VALUES (4, 34, 'work', 0, 'need', 'marked', '20240101', NULL, true, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (6, 39, 'work', 0, 'need', 'source', '20240108', NULL, false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (7, 40, 'work', 0, 'need', 'source', '20240108', 'work', false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (8, 41, 'work', 0, 'need', 'source', '', NULL, false, '{"start": 1704585600.0, "end": 1704758400.0, "suffix": ""}', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (9, 42, '', 0, 'need', 'consumer', '20240108', NULL, true, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (11, 46, '', 0, 'partitions', 'holdings', '20240102', NULL, false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (12, 47, 'work', 0, 'partitions', 'holdings', '20240102', NULL, false, '[{}, false]', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (15, 4, 'work', 0, 'retry', NULL, NULL, NULL, false, 'ConnectionError: partner refused the connection', 1704889817.527082, false, false);
INSERT INTO public.celeryflow_gates VALUES (17, 10, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', 1704891605.311873, false, false);
INSERT INTO public.celeryflow_gates VALUES (19, 22, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (20, 23, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (22, 25, 'work', 0, 'sleep', NULL, NULL, NULL, false, NULL, 1704891605.366676, false, false);
INSERT INTO public.celeryflow_gates VALUES (23, 26, 'work', 0, 'sleep', NULL, NULL, NULL, false, NULL, 4815288005.36834, false, false);
INSERT INTO public.celeryflow_gates VALUES (24, 27, 'received', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (26, 8, 'compensate', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (5, 37, 'work', 0, 'need', 'source', '20240102', NULL, false, NULL, NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (10, 43, 'work', 0, 'need', 'source', '20240103', NULL, false, NULL, NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (13, 54, '', 0, 'previous', 'scheduled', '20240105', NULL, false, NULL, NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (14, 55, '', 0, 'previous', 'scheduled', '20240108', NULL, false, NULL, NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (30, 11, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (33, 56, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (35, 6, 'work', 0, 'operator', NULL, NULL, NULL, false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (1, 29, 'work', 0, 'need', 'source', '20240101', NULL, false, NULL, NULL, true, true);
INSERT INTO public.celeryflow_gates VALUES (2, 30, '', 0, 'need', 'consumer', '20240101', NULL, true, NULL, NULL, true, true);
INSERT INTO public.celeryflow_gates VALUES (36, 61, 'work', 0, 'read', 'lookback', '20240101', NULL, true, NULL, NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (3, 32, '', 0, 'need', 'redone', '20240101', NULL, false, NULL, NULL, true, true);
INSERT INTO public.celeryflow_gates VALUES (37, 32, 'work', 0, 'redo', 'redone', '20240101', NULL, false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (38, 32, 'last', 0, 'redo', 'redone', '20240101', NULL, false, NULL, NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (39, 32, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, true, false);
INSERT INTO public.celeryflow_gates VALUES (40, 31, 'work', 0, 'notification', NULL, NULL, NULL, false, 'approved', NULL, false, false);
INSERT INTO public.celeryflow_gates VALUES (41, 11, 'work', 0, 'poll', NULL, NULL, NULL, false, 'the second file', 1704891606.0372624, false, false);
INSERT INTO public.celeryflow_gates VALUES (48, 9, 'added', 0, 'code', NULL, NULL, NULL, false, 'old@host#3e4db00a', 1704888011.7469938, false, false);
INSERT INTO public.celeryflow_gates VALUES (49, 67, '', 0, 'need', 'consumer', '20240107', NULL, true, NULL, NULL, false, false);


--
-- Data for Name: celeryflow_history; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_history VALUES (1, 0, '', 'action', 'set limit', 1704888002.1977077, NULL, NULL, NULL, NULL, NULL, 'ledger: 1', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (2, 0, '', 'action', 'set limit', 1704888002.8120258, NULL, NULL, NULL, NULL, NULL, 'gateway: 1', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (3, 0, '', 'action', 'set limit', 1704888002.813231, NULL, NULL, NULL, NULL, NULL, 'contended: 1', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (4, 0, '', 'action', 'set limit', 1704888002.814148, NULL, NULL, NULL, NULL, NULL, 'closed: 0', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (5, 0, '', 'action', 'set cap', 1704888002.8149865, NULL, NULL, NULL, NULL, NULL, 'capped: 1', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (6, 0, '', 'action', 'drain site', 1704888002.8160274, NULL, NULL, NULL, NULL, NULL, 'south: east', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (7, 0, 'configured', 'action', 'set params', 1704888002.8246996, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (8, 0, 'paused', 'action', 'pause', 1704888002.8261461, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (9, 0, 'backfilled', 'action', 'pause', 1704888002.826991, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (10, 11, 'polling', 'action', 'notify', 1704888003.0222702, NULL, NULL, NULL, NULL, NULL, 'approved', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (11, 27, 'typed', 'action', 'notify', 1704888003.044867, NULL, NULL, NULL, NULL, NULL, 'values', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (12, 0, 'holdings', 'action', 'backfill', 1704888003.1416209, NULL, NULL, NULL, NULL, NULL, 'ae90af6a: 2024-01-01 to 2024-01-01', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (13, 0, 'backfilled', 'action', 'backfill', 1704888003.174395, NULL, NULL, NULL, NULL, NULL, '637c9a10: 2024-01-01 to 2024-01-02', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (14, 0, 'backfilled', 'action', 'backfill', 1704888003.178669, NULL, NULL, NULL, NULL, NULL, '9f61d0e2: 2024-01-03 to 2024-01-04', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (15, 20, 'sharded', 'wait', 'queue', 1704888003.0053055, 1704888005.0598986, 'items', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (16, 20, 'sharded', 'attempt', 'split', 1704888005.0598986, 1704888005.0626104, 'items', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '02e859bf-f6c1-5ad8-e649-6a986177bcf8');
INSERT INTO public.celeryflow_history VALUES (17, 21, 'failed_shard', 'wait', 'queue', 1704888003.008597, 1704888005.08264, 'items', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (18, 21, 'failed_shard', 'attempt', 'split', 1704888005.08264, 1704888005.0849583, 'items', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', 'b2cc1ec0-58db-9de9-8e01-cbdb6faa39d6');
INSERT INTO public.celeryflow_history VALUES (19, 8, 'branching', 'wait', 'queue', 1704888004.9828606, 1704888005.2593431, 'reject', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (20, 8, 'branching', 'attempt', 'failed', 1704888005.2593431, 1704888005.2877097, 'reject', NULL, 1, 1, 'rejected', 'Traceback (most recent call last):
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 114, in reject
    raise Fail("rejected")
celeryflow.errors.Fail: rejected
', 'old@host#3e4db00a', '5a1bed3d-b09e-e409-1798-670597cbea1d');
INSERT INTO public.celeryflow_history VALUES (21, 4, 'retrying', 'wait', 'queue', 1704888004.96637, 1704888005.2443964, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (22, 4, 'retrying', 'attempt', 'failed', 1704888005.2443964, 1704888005.2898815, 'work', NULL, 1, 1, 'ConnectionError: partner refused the connection', 'Traceback (most recent call last):
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 78, in work
    return body(ctx)
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 59, in fail_before_upgrade
    raise ConnectionError("partner refused the connection")
ConnectionError: partner refused the connection
', 'old@host#3e4db00a', '3a72f40f-e52d-cc42-c876-ec69f810464b');
INSERT INTO public.celeryflow_history VALUES (23, 5, 'failing', 'wait', 'queue', 1704888004.9660604, 1704888005.3065844, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (24, 5, 'failing', 'attempt', 'failed', 1704888005.3065844, 1704888005.3089767, 'work', NULL, 1, 1, 'ConnectionError: partner refused the connection', 'Traceback (most recent call last):
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 78, in work
    return body(ctx)
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 59, in fail_before_upgrade
    raise ConnectionError("partner refused the connection")
ConnectionError: partner refused the connection
', 'old@host#3e4db00a', '93c00111-a4d9-d4ab-3b21-35283bf4e478');
INSERT INTO public.celeryflow_history VALUES (25, 29, 'consumer', 'wait', 'need', 1704888005.1677606, 1704888005.4388251, 'work', NULL, 1, 1, 'source/20240101', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (26, 11, 'polling', 'wait', 'sleep', 1704888005.3205585, 1704888005.4393668, 'work', NULL, 1, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (27, 9, 'versioned', 'wait', 'code', 1704888005.2976937, 1704888005.4543207, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (28, 32, 'redo_consumer', 'wait', 'need', 1704888003.079483, 1704888005.4529142, 'first', NULL, 1, 1, 'redone/20240101', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (29, 37, 'consumer', 'wait', 'need', 1704888005.1942756, 1704888005.4622755, 'work', NULL, 1, 1, 'source/20240102', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (30, 43, 'consumer', 'wait', 'need', 1704888005.2135713, 1704888005.4756625, 'work', NULL, 1, 1, 'source/20240103', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (31, 54, 'scheduled', 'wait', 'previous', 1704888004.8755312, 1704888005.4915147, 'first', NULL, 1, 1, 'scheduled/20240105', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (32, 30, 'report', 'wait', 'need', 1704888003.0672414, 1704888005.5333908, 'first', NULL, 1, 1, 'consumer/20240101', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (33, 55, 'scheduled', 'wait', 'previous', 1704888004.8755312, 1704888005.5709884, 'first', NULL, 1, 1, 'scheduled/20240108', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (34, 20, 'sharded', 'attempt', 'failed', 1704888005.5735073, NULL, 'items', 2, 1, 1, 'ConnectionError: partner refused the connection', 'Traceback (most recent call last):
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 190, in process
    return [item * 2, process_item(ctx)]
                      ~~~~~~~~~~~~^^^^^
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 200, in process_in_every_state
    return {2: fail_before_upgrade, 4: block_before_upgrade, 5: block_before_upgrade}.get(ctx.shard, get_stage)(ctx)
           ~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~^^^^^
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 59, in fail_before_upgrade
    raise ConnectionError("partner refused the connection")
ConnectionError: partner refused the connection
', 'old@host#3e4db00a', '495afe36-2804-8c0b-d11e-c9698d5e487e-1');
INSERT INTO public.celeryflow_history VALUES (35, 21, 'failed_shard', 'attempt', 'failed', 1704888005.5959897, NULL, 'items', 3, 1, 1, 'ConnectionError: partner refused the connection', 'Traceback (most recent call last):
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 190, in process
    return [item * 2, process_item(ctx)]
                      ~~~~~~~~~~~~^^^^^
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 204, in <lambda>
    declare_split("failed_shard", lambda ctx: fail_before_upgrade(ctx) if ctx.shard == 3 else get_stage(ctx))
                                              ~~~~~~~~~~~~~~~~~~~^^^^^
  File "/tmp/celeryflow-7_s4snx1/deployed_3f1361b3a3.py", line 59, in fail_before_upgrade
    raise ConnectionError("partner refused the connection")
ConnectionError: partner refused the connection
', 'old@host#3e4db00a', '73994b42-db3b-38c3-4245-076fdf2f17ab-2');
INSERT INTO public.celeryflow_history VALUES (36, 11, 'polling', 'wait', 'notification', 1704888005.5113068, 1704888005.6686437, 'work', NULL, 1, 1, 'optional', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (37, 9, 'versioned', 'wait', 'code', 1704888005.5155678, 1704888005.6726255, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (38, 9, 'versioned', 'wait', 'code', 1704888005.6900756, 1704888005.8825195, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (39, 13, 'revoked', 'action', 'cancel', 1704888005.9002495, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (40, 13, 'revoked', 'wait', 'queue', 1704888005.0211327, 1704888005.3338158, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (41, 13, 'revoked', 'attempt', 'cancelled', 1704888005.3338158, 1704888005.9002495, 'work', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', 'c13e1da6-68d8-46e0-98a7-cf27cf836eba');
INSERT INTO public.celeryflow_history VALUES (42, 6, 'manual', 'action', 'rerun', 1704888005.909907, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (43, 6, 'manual', 'wait', 'queue', 1704888002.949497, 1704888004.933455, 'first', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (44, 6, 'manual', 'attempt', 'succeeded', 1704888004.933455, 1704888004.9580846, 'first', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', 'ab0d0f1e-91b0-e453-47c5-dd6f091e0089');
INSERT INTO public.celeryflow_history VALUES (45, 6, 'manual', 'wait', 'queue', 1704888004.9580846, 1704888005.2602496, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (46, 6, 'manual', 'attempt', 'succeeded', 1704888005.2602496, 1704888005.2709572, 'work', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '6e4bd477-593c-a8b5-6d1c-65295e9ad269');
INSERT INTO public.celeryflow_history VALUES (47, 6, 'manual', 'wait', 'queue', 1704888005.2709572, 1704888005.4146626, 'last', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (48, 6, 'manual', 'attempt', 'succeeded', 1704888005.4146626, 1704888005.415929, 'last', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', 'bf919ff2-9fc6-53a1-3d08-801e491f7b7c');
INSERT INTO public.celeryflow_history VALUES (49, 28, 'source', 'action', 'rerun', 1704888005.9212632, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (50, 28, 'source', 'wait', 'queue', 1704888003.0489519, 1704888005.158157, 'first', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (51, 28, 'source', 'attempt', 'succeeded', 1704888005.158157, 1704888005.1617725, 'first', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '9b038316-2d94-e2f0-86ce-77559796eabb');
INSERT INTO public.celeryflow_history VALUES (52, 28, 'source', 'wait', 'queue', 1704888005.1617725, 1704888005.3754728, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (53, 28, 'source', 'attempt', 'succeeded', 1704888005.3754728, 1704888005.3761823, 'work', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '475a2fd7-ef1f-98b5-38ec-4de414327491');
INSERT INTO public.celeryflow_history VALUES (54, 28, 'source', 'wait', 'queue', 1704888005.3761823, 1704888005.431076, 'last', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (55, 28, 'source', 'attempt', 'succeeded', 1704888005.431076, 1704888005.433074, 'last', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '1174f8f8-37ef-4637-611b-5355a4d7c65b');
INSERT INTO public.celeryflow_history VALUES (56, 29, 'consumer', 'action', 'stale', 1704888005.9212632, NULL, NULL, NULL, NULL, NULL, 'because of source/20240101', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (57, 30, 'report', 'action', 'stale', 1704888005.9212632, NULL, NULL, NULL, NULL, NULL, 'because of source/20240101', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (58, 31, 'redone', 'action', 'rerun', 1704888005.9897037, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (59, 31, 'redone', 'wait', 'queue', 1704888003.0719588, 1704888005.1693656, 'first', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (60, 31, 'redone', 'attempt', 'succeeded', 1704888005.1693656, 1704888005.176193, 'first', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '69e13f48-ff44-e244-cdf4-ae650838cab5');
INSERT INTO public.celeryflow_history VALUES (61, 31, 'redone', 'wait', 'queue', 1704888005.176193, 1704888005.385071, 'work', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (62, 31, 'redone', 'attempt', 'succeeded', 1704888005.385071, 1704888005.3868701, 'work', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '3bff49d0-2366-5441-ec1a-d80470853a5f');
INSERT INTO public.celeryflow_history VALUES (63, 31, 'redone', 'wait', 'queue', 1704888005.3868701, 1704888005.4392617, 'last', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (64, 31, 'redone', 'attempt', 'succeeded', 1704888005.4392617, 1704888005.4422548, 'last', NULL, 1, 1, NULL, NULL, 'old@host#3e4db00a', '6afd1d4f-f3f1-99cc-39ea-098546907bdf');
INSERT INTO public.celeryflow_history VALUES (65, 32, 'redo_consumer', 'action', 'stale', 1704888005.9897037, NULL, NULL, NULL, NULL, NULL, 'because of redone/20240101', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (66, 32, 'redo_consumer', 'action', 'notify', 1704888006.0028903, NULL, NULL, NULL, NULL, NULL, 'approved', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (67, 11, 'polling', 'action', 'notify', 1704888006.0067487, NULL, NULL, NULL, NULL, NULL, 'optional', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (68, 11, 'polling', 'wait', 'poll', 1704888005.6867325, 1704888006.0067487, 'work', NULL, 1, 1, 'the second file', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (78, 62, 'contended', 'action', 'mark', 1704888010.304273, NULL, 'first', NULL, 1, 1, 'succeeded', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (79, 63, 'queued', 'action', 'mark', 1704888010.3331158, NULL, 'first', NULL, 1, 1, 'succeeded', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (80, 64, 'capped', 'action', 'mark', 1704888010.3555486, NULL, 'first', NULL, 1, 1, 'succeeded', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (81, 65, 'capped', 'action', 'mark', 1704888010.3786216, NULL, 'first', NULL, 1, 1, 'succeeded', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (82, 0, '', 'action', 'set limit', 1704888010.3824844, NULL, NULL, NULL, NULL, NULL, 'contended: 0', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (83, 66, 'queued_lanes', 'wait', 'queue', 1704888010.4204748, 1704888010.433148, 'items', NULL, 1, 1, 'celery', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (84, 66, 'queued_lanes', 'attempt', 'split', 1704888010.433148, 1704888010.4351773, 'items', NULL, 1, 1, NULL, NULL, 'old@host', '75d9c92b-f284-1fab-0f14-c11afd8b1e28');
INSERT INTO public.celeryflow_history VALUES (85, 24, 'approval', 'action', 'cancel', 1704888010.5156825, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (86, 33, 'marked', 'action', 'mark', 1704888010.519795, NULL, 'last', NULL, 1, 1, 'succeeded', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (87, 33, 'marked', 'action', 'mark', 1704888010.5225046, NULL, 'work', NULL, 1, 1, 'skipped', NULL, 'operator', NULL);
INSERT INTO public.celeryflow_history VALUES (69, 9, 'versioned', 'wait', 'code', 1704888005.9078298, 1704888006.092889, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (75, 9, 'versioned', 'wait', 'code', 1704888008.1250284, 1704888009.1223931, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (76, 0, '', 'action', 'fail site over', 1704888009.880486, NULL, NULL, NULL, NULL, NULL, 'north: east', NULL, 'celeryflow', NULL);
INSERT INTO public.celeryflow_history VALUES (70, 9, 'versioned', 'wait', 'code', 1704888006.106581, 1704888006.5018027, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (71, 9, 'versioned', 'wait', 'code', 1704888006.5091329, 1704888006.9058247, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (72, 9, 'versioned', 'wait', 'code', 1704888006.9139414, 1704888007.5116544, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (73, 56, 'late', 'action', 'deadline missed', 1704888007.875335, NULL, NULL, NULL, NULL, NULL, 'Node ''work'' of late/1 waits for the notification ''approved''.', NULL, 'celeryflow', NULL);
INSERT INTO public.celeryflow_history VALUES (74, 9, 'versioned', 'wait', 'code', 1704888007.5171833, 1704888008.1156614, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);
INSERT INTO public.celeryflow_history VALUES (77, 9, 'versioned', 'wait', 'code', 1704888009.1399589, 1704888010.131939, 'added', NULL, 1, 1, 'old@host#3e4db00a', NULL, NULL, NULL);


--
-- Data for Name: celeryflow_logs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_logs VALUES (1, 1, 'first', NULL, 1, 1, '2027-01-08 12:32:21.943Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (3, 3, 'first', NULL, 1, 1, '2027-01-08 12:32:21.993Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (4, 6, 'first', NULL, 1, 1, '2027-01-08 12:32:22.010Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (5, 7, 'first', NULL, 1, 1, '2027-01-08 12:32:22.013Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (6, 5, 'first', NULL, 1, 1, '2027-01-08 12:32:22.013Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (7, 4, 'first', NULL, 1, 1, '2027-01-08 12:32:22.012Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (8, 10, 'first', NULL, 1, 1, '2027-01-08 12:32:22.060Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (9, 11, 'first', NULL, 1, 1, '2027-01-08 12:32:22.065Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (10, 12, 'first', NULL, 1, 1, '2027-01-08 12:32:22.068Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (11, 13, 'first', NULL, 1, 1, '2027-01-08 12:32:22.074Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (12, 14, 'first', NULL, 1, 1, '2027-01-08 12:32:22.079Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (13, 15, 'first', NULL, 1, 1, '2027-01-08 12:32:22.080Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (14, 18, 'first', NULL, 1, 1, '2027-01-08 12:32:22.096Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (15, 16, 'first', NULL, 1, 1, '2027-01-08 12:32:22.092Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (16, 19, 'first', NULL, 1, 1, '2027-01-08 12:32:22.111Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (17, 22, 'first', NULL, 1, 1, '2027-01-08 12:32:22.143Z INFO    Started waiting: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (18, 23, 'first', NULL, 1, 1, '2027-01-08 12:32:22.168Z INFO    Started notified: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (19, 24, 'first', NULL, 1, 1, '2027-01-08 12:32:22.170Z INFO    Started cancelled: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (20, 25, 'first', NULL, 1, 1, '2027-01-08 12:32:22.186Z INFO    Started expired: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (21, 26, 'first', NULL, 1, 1, '2027-01-08 12:32:22.188Z INFO    Started unexpired: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (22, 28, 'first', NULL, 1, 1, '2027-01-08 12:32:22.215Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (23, 29, 'first', NULL, 1, 1, '2027-01-08 12:32:22.222Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (24, 33, 'first', NULL, 1, 1, '2027-01-08 12:32:22.229Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (25, 31, 'first', NULL, 1, 1, '2027-01-08 12:32:22.228Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (26, 34, 'first', NULL, 1, 1, '2027-01-08 12:32:22.238Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (27, 35, 'first', NULL, 1, 1, '2027-01-08 12:32:22.238Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (28, 36, 'first', NULL, 1, 1, '2027-01-08 12:32:22.244Z INFO    Started 20240102: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (29, 37, 'first', NULL, 1, 1, '2027-01-08 12:32:22.248Z INFO    Started 20240102: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (30, 38, 'first', NULL, 1, 1, '2027-01-08 12:32:22.253Z INFO    Started 20240103: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (31, 40, 'first', NULL, 1, 1, '2027-01-08 12:32:22.259Z INFO    Started 20240108: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (32, 39, 'first', NULL, 1, 1, '2027-01-08 12:32:22.260Z INFO    Started 20240108: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (33, 41, 'first', NULL, 1, 1, '2027-01-08 12:32:22.265Z INFO    Started 20240108: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (34, 43, 'first', NULL, 1, 1, '2027-01-08 12:32:22.268Z INFO    Started 20240107: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (35, 47, 'first', NULL, 1, 1, '2027-01-08 12:32:22.276Z INFO    Started 20240102: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (36, 48, 'first', NULL, 1, 1, '2027-01-08 12:32:22.282Z INFO    Started 20240105: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (37, 53, 'first', NULL, 1, 1, '2027-01-08 12:32:22.286Z INFO    Started 20240105: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (38, 32, 'first', NULL, 1, 1, '2027-01-08 12:32:22.575Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (39, 54, 'first', NULL, 1, 1, '2027-01-08 12:32:22.592Z INFO    Started 20240108: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (40, 30, 'first', NULL, 1, 1, '2027-01-08 12:32:22.606Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (41, 44, 'first', NULL, 1, 1, '2027-01-08 12:32:22.620Z INFO    Started 20240101/fund=7: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (42, 45, 'first', NULL, 1, 1, '2027-01-08 12:32:22.638Z INFO    Started 20240101/fund=A: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (43, 55, 'first', NULL, 1, 1, '2027-01-08 12:32:22.649Z INFO    Started 20240109: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (44, 56, 'first', NULL, 1, 1, '2027-01-08 12:32:22.917Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (45, 57, 'first', NULL, 1, 1, '2027-01-08 12:32:22.955Z INFO    Started 2: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (46, 58, 'first', NULL, 1, 1, '2027-01-08 12:32:22.976Z INFO    Started 2: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (47, 59, 'first', NULL, 1, 1, '2027-01-08 12:32:22.985Z INFO    Started 2: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (48, 6, 'first', NULL, 2, 1, '2027-01-08 12:32:22.996Z INFO    Started 1: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (49, 28, 'first', NULL, 2, 1, '2027-01-08 12:32:23.002Z INFO    Started 20240101: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (50, 61, 'first', NULL, 1, 1, '2027-01-08 12:32:23.008Z INFO    Started 20240102: 100% ''quoted'' \ é
');
INSERT INTO public.celeryflow_logs VALUES (51, 31, 'first', NULL, 2, 1, '2027-01-08 12:32:23.060Z INFO    Started 20240101: 100% ''quoted'' \ é
');


--
-- Data for Name: celeryflow_marks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_marks VALUES ('identity', 73438172815362);
INSERT INTO public.celeryflow_marks VALUES ('backfill:ae90af6a', 0);
INSERT INTO public.celeryflow_marks VALUES ('backfill:637c9a10', 0);
INSERT INTO public.celeryflow_marks VALUES ('backfill:9f61d0e2', 0);
INSERT INTO public.celeryflow_marks VALUES ('tick', 1704888004.8718054);
INSERT INTO public.celeryflow_marks VALUES ('sweep', 1704888009.8778224);
INSERT INTO public.celeryflow_marks VALUES ('controls', 12);


--
-- Data for Name: celeryflow_notifications; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_notifications VALUES ('approval', 'not started', 'approved', '{"$cf":["decimal","3.00"]}', 'operator', 1704888003.0194585);
INSERT INTO public.celeryflow_notifications VALUES ('polling', '1', 'approved', '"stored payload"', 'operator', 1704888003.0217798);
INSERT INTO public.celeryflow_notifications VALUES ('typed', '1', 'values', '{"json":[null,true,1,1.5,"\u00e9\n''\\%s\u0000",{"nested":[]}],"decimal":{"$cf":["decimal","12.50"]},"date":{"$cf":["date","2024-02-29"]},"naive datetime":{"$cf":["datetime","2024-01-02T03:04:05.000006"]},"utc datetime":{"$cf":["datetime","2024-01-02T00:00:00+00:00"]},"zoned datetime":{"$cf":["datetime","2024-11-03T01:30:00",1,"America/New_York"]},"time":{"$cf":["time","23:59:01"]},"timedelta":{"$cf":["timedelta",-1,2,3]},"uuid":{"$cf":["uuid","00000000-0000-0000-0000-000000000007"]},"bytes":{"$cf":["bytes","AP8="]},"path":{"$cf":["path","in/day.txt"]},"big integer":{"$cf":["int","0x164c0f9b267bd73e357b7a52794d7c717314437aaa91015348b30795bfcd71c66934e743d86688e743817538b319b86d0536e63a2497390ebd72fd371fd3094fbc119eb28c5d0b14537202f91b7997722121a4b6da9c9ba1e128b7270a3bcf868072c2699e4efa1a5531fd8c837ab341f5da0ad27ed440fb3651d7ffeacc679f9f12891c514fca458f75969c22bc8780119ed200bd7e4a957b94da872c35f0d47a7f680dece81a08c0e77d8bf5ee4a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"]},"floats":[{"$cf":["float","nan"]},{"$cf":["float","inf"]},{"$cf":["float","-inf"]}],"surrogates":{"$cf":["str","7aC97biA"]},"set":{"$cf":["set",[1,2]]},"frozenset":{"$cf":["frozenset",[3]]},"tuple key":{"$cf":["dict",[[{"$cf":["tuple",[1,"a"]]},2],[3,4]]]},"tag key":{"$cf":["dict",[["$cf",["decimal","1"]]]]},"storage keys":{"owed":1,"handed back":2,"until":3}}', 'operator', 1704888003.0441008);
INSERT INTO public.celeryflow_notifications VALUES ('redo_consumer', '20240101', 'approved', 'null', 'operator', 1704888006.0015256);
INSERT INTO public.celeryflow_notifications VALUES ('polling', '1', 'optional', '"sent after the timeout"', 'operator', 1704888006.0061395);
INSERT INTO public.celeryflow_notifications VALUES ('approval', 'notified', 'approved', '"stored payload"', 'operator', 1704888010.510825);


--
-- Data for Name: celeryflow_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_outbox VALUES (19, 'latest', 'supersede', '48', 1704888013.2510626);
INSERT INTO public.celeryflow_outbox VALUES (41, 'failing', 'event', '{"name": "run_failed", "at": 1704888005.3089767, "key": "1", "message": "work: ConnectionError: partner refused the connection", "owed": ["1:send_alert"], "failures": 3}', 1704888012.414254);
INSERT INTO public.celeryflow_outbox VALUES (42, 'failed_shard', 'event', '{"name": "run_failed", "at": 1704888005.8062837, "key": "1", "message": "items: 1 of 8 shards failed. Shard 3: ConnectionError: partner refused the connection", "owed": ["1:send_alert"], "failures": 3}', 1704888012.9189937);
INSERT INTO public.celeryflow_outbox VALUES (43, 'late', 'event', '{"name": "deadline_missed", "at": 1704888007.875335, "key": "1", "node": "work", "message": "late/1 missed its deadline. Node ''work'' of late/1 waits for the notification ''approved''. Send it with `celeryflow notify late 1 approved`.", "cause": {"kind": "notification", "message": "Node ''work'' of late/1 waits for the notification ''approved''.", "remedy": "Send it with `celeryflow notify late 1 approved`.", "flow": "late", "key": "1", "node": "work", "subject": "approved", "count": 1}, "owed": ["1:send_alert"], "failures": 2}', 1704888010.9211798);
INSERT INTO public.celeryflow_outbox VALUES (44, 'approval', 'notified', '["notified", "approved", "operator"]', 1704888013.510825);
INSERT INTO public.celeryflow_outbox VALUES (45, 'approval', 'event', '{"name": "run_cancelled", "at": 1704888010.5156825, "key": "cancelled", "message": null}', 1704888010.5156825);
INSERT INTO public.celeryflow_outbox VALUES (46, 'marked', 'wake', '20240101', 1704888013.5225046);
INSERT INTO public.celeryflow_outbox VALUES (47, 'report', 'recheck', '[67]', 1704888013.5322957);
INSERT INTO public.celeryflow_outbox VALUES (48, 'plain', 'send', '[1704888010.559619, [71]]', 1704888010.559619);
INSERT INTO public.celeryflow_outbox VALUES (49, 'queued', 'resend', '["offline", -5, 1704888010.579984]', 1704888011.5800104);


--
-- Data for Name: celeryflow_partitions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_partitions VALUES ('holdings', '20240101', 1704067200, '{"/fund=A": {"fund": "A"}, "/fund=7": {"fund": 7}}');
INSERT INTO public.celeryflow_partitions VALUES ('holdings', '20240103', 1704240000, '{"/fund=A": {"fund": "A"}, "/fund=7": {"fund": 7}}');


--
-- Data for Name: celeryflow_run_slots; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_run_slots VALUES (16, 'serial');


--
-- Data for Name: celeryflow_runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_runs VALUES (7, 'idempotent', '1', 'ec72a06f824d44fe86ae0078', 1704888002.953085, '', NULL, NULL, NULL, 1704888002.953085, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.4192924);
INSERT INTO public.celeryflow_runs VALUES (8, 'branching', '1', '266fda17c22873d14f7b5990', 1704888002.9567251, '', NULL, NULL, NULL, 1704888002.9567251, 'active', 4, 1, 2, 1, 0, 0, false, false, false, false, 'reject: rejected', NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (19, 'configured', '1', 'e857f593e136c162ece97bc9', 1704888003.00173, '', '{"rate":{"$cf":["decimal","0.25"]}}', NULL, NULL, 1704888003.00173, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.4297857);
INSERT INTO public.celeryflow_runs VALUES (10, 'expiring', '1', '7f3b97385d1b2f8868fe18d2', 1704888002.9632506, '', NULL, NULL, NULL, 1704888002.9632506, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (44, 'holdings', '20240101/fund=7', '341e9953d79ee5853d90d3d6', 1704067200, '/fund=7', NULL, '{"partition": {"fund": 7}, "needs": {}, "given_params": []}', 'ae90af6a', 1704888003.1467614, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.6116807);
INSERT INTO public.celeryflow_runs VALUES (3, 'running', '1', '4d825f20a9865b57c7fdfe24', 1704888002.938453, '', NULL, NULL, NULL, 1704888002.938453, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (35, 'lookback', '20240101', '38353a557a473f6167fee913', 1704067200, '', NULL, NULL, NULL, 1704888003.1013114, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.4589448);
INSERT INTO public.celeryflow_runs VALUES (12, 'limited', '1', '40c6965b2373ea5b961ffbc0', 1704888002.9696794, '', NULL, NULL, NULL, 1704888002.9696794, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (24, 'approval', 'cancelled', 'c30d275bb868cd7647b122fe', 1704888003.0176816, '', NULL, NULL, NULL, 1704888003.0176816, 'cancelled', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888010.5156825);
INSERT INTO public.celeryflow_runs VALUES (14, 'closed', '1', 'eb5fd77bba8103a9822ea42e', 1704888002.9763324, '', NULL, NULL, NULL, 1704888002.9763324, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (15, 'placed', '1', '21937f88e6cf8445e7e4ab7d', 1704888002.9795086, '', NULL, NULL, NULL, 1704888002.9795086, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (16, 'serial', '1', 'c6d006ee9f7dad790f529d45', 1704888002.9828537, '', NULL, NULL, NULL, 1704888002.9828537, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (18, 'drained', '1', '92463bc3fc6430349c17eaf7', 1704888002.9979084, '', NULL, NULL, NULL, 1704888002.9979084, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (22, 'approval', 'waiting', 'c30d275bb868cd7647b122fe', 1704888003.0118687, '', NULL, NULL, NULL, 1704888003.0118687, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (17, 'paused', '1', '8aef25e2b5bd757ec87c7635', 1704888002.993823, '', NULL, NULL, NULL, 1704888002.993823, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (20, 'sharded', '1', 'ad7203d8057a2aa98d9aaf13', 1704888003.0053055, '', NULL, NULL, NULL, 1704888003.0053055, 'active', 2, 1, 1, 3, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (23, 'approval', 'notified', 'c30d275bb868cd7647b122fe', 1704888003.0155838, '', NULL, NULL, NULL, 1704888003.0155838, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (21, 'failed_shard', '1', '8e39221ada68e0820a748089', 1704888003.008597, '', NULL, NULL, NULL, 1704888003.008597, 'failed', 4, 1, 0, 0, 0, 0, false, false, false, false, 'items: 1 of 8 shards failed. Shard 3: ConnectionError: partner refused the connection', NULL, 1704888005.8062837);
INSERT INTO public.celeryflow_runs VALUES (25, 'sleeping', 'expired', '7ca1331c1994ca674e68725a', 1704888003.0267484, '', '{"duration":"1h"}', '{"partition": {}, "needs": {}, "given_params": ["duration"]}', NULL, 1704888003.0267484, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (26, 'sleeping', 'unexpired', '7ca1331c1994ca674e68725a', 1704888003.0301092, '', '{"duration":"36000d"}', '{"partition": {}, "needs": {}, "given_params": ["duration"]}', NULL, 1704888003.0301092, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (27, 'typed', '1', '0ee12d55759959f0ecd1b688', 1704888003.0380185, '', '{"$cf":["validated","Payment",{"cents":500,"password":{"$cf":["secret","text secret"]},"certificate":{"$cf":["secret",{"$cf":["bytes","Ynl0ZSBzZWNyZXQ="]}]}}]}', '{"partition": {}, "needs": {}, "given_params": ["cents", "password", "certificate"]}', NULL, 1704888003.0380185, 'active', 7, 1, 1, 1, 0, 1, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (33, 'marked', '20240101', '86a41cede633145a2da1eafa', 1704067200, '', NULL, NULL, NULL, 1704888003.0841124, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888010.5225046);
INSERT INTO public.celeryflow_runs VALUES (43, 'consumer', '20240107', '6a14e23fbcabe57bbf89bb66', 1704585600, '', NULL, '{"partition": {}, "needs": {"source": ["20240103"]}, "given_params": []}', NULL, 1704888003.136478, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.5445719);
INSERT INTO public.celeryflow_runs VALUES (2, 'archived', '1', '07550570601c01fe8383de29', 1704888002.9340172, '', NULL, NULL, NULL, 1704888002.9340172, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, true, NULL, NULL, 1704888005.4125898);
INSERT INTO public.celeryflow_runs VALUES (37, 'consumer', '20240102', '6a14e23fbcabe57bbf89bb66', 1704153600, '', NULL, NULL, NULL, 1704888003.1060076, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.5476243);
INSERT INTO public.celeryflow_runs VALUES (32, 'redo_consumer', '20240101', '224c81b49787411d9ba2ffb6', 1704067200, '', NULL, NULL, NULL, 1704888003.079483, 'active', 6, 1, 2, 1, 0, 1, false, true, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (34, 'mark_consumer', '20240101', '554858bfcb22ba75e146d4a0', 1704067200, '', NULL, NULL, NULL, 1704888003.0952759, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (38, 'source', '20240103', '22ee0ca1b28ce562ffaa1605', 1704240000, '', NULL, NULL, NULL, 1704888003.1130202, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.4713614);
INSERT INTO public.celeryflow_runs VALUES (13, 'revoked', '1', '2fd682f21c1966f56901771e', 1704888002.9728189, '', NULL, NULL, NULL, 1704888002.9728189, 'cancelled', 3, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.9002495);
INSERT INTO public.celeryflow_runs VALUES (1, 'plain', '1', 'f7aee4bf66fce981964de752', 1704888002.8371952, '', NULL, NULL, NULL, 1704888002.8371952, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.408681);
INSERT INTO public.celeryflow_runs VALUES (40, 'node_consumer', '20240108', '93b9051b63c86ceb0ecfa012', 1704672000, '', NULL, NULL, NULL, 1704888003.1210024, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (39, 'consumer', '20240108', '6a14e23fbcabe57bbf89bb66', 1704672000, '', NULL, NULL, NULL, 1704888003.1154878, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (41, 'newest_consumer', '20240108', '8f5524eb377ec99a06d9247a', 1704672000, '', NULL, NULL, NULL, 1704888003.126328, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (42, 'report', '20240108', '3e011df8d85ff19e46c8562b', 1704672000, '', NULL, NULL, NULL, 1704888003.1334455, 'active', 1, 1, 3, 1, 1, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (45, 'holdings', '20240101/fund=A', '341e9953d79ee5853d90d3d6', 1704067200, '/fund=A', NULL, '{"partition": {"fund": "A"}, "needs": {}, "given_params": []}', 'ae90af6a', 1704888003.1467614, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.6190515);
INSERT INTO public.celeryflow_runs VALUES (29, 'consumer', '20240101', '6a14e23fbcabe57bbf89bb66', 1704067200, '', NULL, NULL, NULL, 1704888003.0548027, 'succeeded', 6, 1, 0, 0, 0, 0, false, true, false, false, NULL, NULL, 1704888005.5305228);
INSERT INTO public.celeryflow_runs VALUES (46, 'holdings', '20240103/fund=A', '341e9953d79ee5853d90d3d6', 1704240000, '/fund=A', NULL, '{"partition": {"fund": "A"}, "needs": {}, "given_params": []}', NULL, 1704888003.1564686, 'active', 1, 1, 3, 1, 1, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (6, 'manual', '1', '4846d1122968cb894f4b711d', 1704888002.949497, '', NULL, NULL, NULL, 1704888002.949497, 'active', 6, 2, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (28, 'source', '20240101', '22ee0ca1b28ce562ffaa1605', 1704067200, '', NULL, NULL, NULL, 1704888003.0489519, 'succeeded', 8, 2, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.969598);
INSERT INTO public.celeryflow_runs VALUES (11, 'polling', '1', '37be7ed0ef60dc7bd3b56365', 1704888002.9664667, '', NULL, NULL, NULL, 1704888002.9664667, 'active', 10, 1, 2, 1, 0, 2, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (9, 'versioned', '1', 'ab3b1b01987aeb1e793f75f7', 1704888002.960207, '', NULL, NULL, NULL, 1704888002.960207, 'active', 34, 1, 1, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (31, 'redone', '20240101', '3af335042c2daee7986a83cb', 1704067200, '', NULL, NULL, NULL, 1704888003.0719588, 'active', 7, 2, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (68, 'local', '0', '52749c3e2fa17ec0e2a6ce59', 1704888010.5408397, '', NULL, NULL, NULL, 1704888010.5408397, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (49, 'backfilled', '20240101', '1c68c601a920a1ef651417c0', 1704067200, '', NULL, NULL, '637c9a10', 1704888003.175574, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (50, 'backfilled', '20240102', '1c68c601a920a1ef651417c0', 1704153600, '', NULL, NULL, '637c9a10', 1704888003.175574, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (51, 'backfilled', '20240103', '1c68c601a920a1ef651417c0', 1704240000, '', NULL, NULL, '9f61d0e2', 1704888003.1798537, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (52, 'backfilled', '20240104', '1c68c601a920a1ef651417c0', 1704326400, '', NULL, NULL, '9f61d0e2', 1704888003.1798537, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (69, 'local', '1', '52749c3e2fa17ec0e2a6ce59', 1704888010.5408397, '', NULL, NULL, NULL, 1704888010.5408397, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (47, 'valuation', '20240102', 'edcc25f9419dde6f04379d0c', 1704153600, '', NULL, NULL, NULL, 1704888003.1611767, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (60, 'serial', '2', 'c6d006ee9f7dad790f529d45', 1704888005.8959336, '', NULL, NULL, NULL, 1704888005.8959336, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (57, 'limited', '2', '40c6965b2373ea5b961ffbc0', 1704888005.8819833, '', NULL, NULL, NULL, 1704888005.8819833, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (30, 'report', '20240101', '3e011df8d85ff19e46c8562b', 1704067200, '', NULL, NULL, NULL, 1704888003.0672414, 'succeeded', 6, 1, 0, 0, 0, 0, false, true, false, false, NULL, NULL, 1704888005.5742178);
INSERT INTO public.celeryflow_runs VALUES (4, 'retrying', '1', '3044aca3ba88b0fe0a7922d3', 1704888002.9422386, '', NULL, NULL, NULL, 1704888002.9422386, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (5, 'failing', '1', 'b76d19721dca87e0a79073a6', 1704888002.9459496, '', NULL, NULL, NULL, 1704888002.9459496, 'failed', 3, 1, 0, 0, 0, 0, false, false, false, false, 'work: ConnectionError: partner refused the connection', NULL, 1704888005.3089767);
INSERT INTO public.celeryflow_runs VALUES (58, 'revoked', '2', '2fd682f21c1966f56901771e', 1704888005.8883119, '', NULL, NULL, NULL, 1704888005.8883119, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (70, 'local', '2', '52749c3e2fa17ec0e2a6ce59', 1704888010.5408397, '', NULL, NULL, NULL, 1704888010.5408397, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (36, 'source', '20240102', '22ee0ca1b28ce562ffaa1605', 1704153600, '', NULL, NULL, NULL, 1704888003.1038663, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.449261);
INSERT INTO public.celeryflow_runs VALUES (59, 'placed', '2', '21937f88e6cf8445e7e4ab7d', 1704888005.8920708, '', NULL, NULL, NULL, 1704888005.8920708, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (48, 'latest', '20240105', 'a48450c58e544a01caa93938', 1704412800, '', NULL, NULL, NULL, 1704888003.170371, 'succeeded', 7, 1, 0, 0, 0, 0, true, false, false, false, NULL, NULL, 1704888005.477287);
INSERT INTO public.celeryflow_runs VALUES (53, 'scheduled', '20240105', 'cf2135c07d13ab5c86f5c052', 1704430800, '', NULL, NULL, NULL, 1704888004.8755312, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.4823012);
INSERT INTO public.celeryflow_runs VALUES (71, 'plain', 'in transaction', 'f7aee4bf66fce981964de752', 1704888010.559619, '', NULL, NULL, NULL, 1704888010.559619, 'active', 1, 1, 3, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (61, 'lookback', '20240102', '38353a557a473f6167fee913', 1704153600, '', NULL, NULL, NULL, 1704888005.9337978, 'succeeded', 4, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.9863892);
INSERT INTO public.celeryflow_runs VALUES (54, 'scheduled', '20240108', 'cf2135c07d13ab5c86f5c052', 1704690000, '', NULL, NULL, NULL, 1704888004.8755312, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.5689023);
INSERT INTO public.celeryflow_runs VALUES (56, 'late', '1', 'c6938ba7081205a1bb3bb121', 1704888005.8484378, '', NULL, NULL, NULL, 1704888005.8484378, 'active', 4, 1, 2, 1, 0, 0, false, false, true, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (55, 'scheduled', '20240109', 'cf2135c07d13ab5c86f5c052', 1704776400, '', NULL, NULL, NULL, 1704888004.8755312, 'succeeded', 5, 1, 0, 0, 0, 0, false, false, false, false, NULL, NULL, 1704888005.6240451);
INSERT INTO public.celeryflow_runs VALUES (63, 'queued', '1', 'b2e3cb2f9d97a9c6a9aeab6b', 1704888010.3269553, '', NULL, NULL, NULL, 1704888010.3269553, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (64, 'capped', '1', 'e108dc9001303205e63ac1ef', 1704888010.3526704, '', NULL, NULL, NULL, 1704888010.3526704, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (65, 'capped', '2', 'e108dc9001303205e63ac1ef', 1704888010.375625, '', NULL, NULL, NULL, 1704888010.375625, 'active', 2, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (62, 'contended', '1', 'e61fecc63017e3ad44dc985a', 1704888010.2924514, '', NULL, NULL, NULL, 1704888010.2924514, 'active', 3, 1, 2, 1, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (66, 'queued_lanes', '1', '9a81661b4024b25611f60b53', 1704888010.4204748, '', NULL, NULL, NULL, 1704888010.4204748, 'active', 2, 1, 1, 3, 0, 0, false, false, false, false, NULL, NULL, NULL);
INSERT INTO public.celeryflow_runs VALUES (67, 'report', '20240107', '3e011df8d85ff19e46c8562b', 1704585600, '', NULL, NULL, NULL, 1704888010.5322957, 'active', 1, 1, 3, 1, 1, 0, false, false, false, false, NULL, NULL, NULL);


--
-- Data for Name: celeryflow_shards; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_shards VALUES (20, 'items', 6, '', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","6"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 7, '', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","7"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 0, '', 'succeeded', 1, 0, 0, 1, NULL, '{"$cf":["decimal","0"]}', '[{"$cf":["decimal","0"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 0, '', 'succeeded', 1, 0, 0, 1, NULL, '{"$cf":["decimal","0"]}', '[{"$cf":["decimal","0"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 1, '', 'skipped', 1, 0, 0, 2, 1704888005.4753025, '{"$cf":["decimal","1"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 1, '', 'succeeded', 1, 0, 0, 2, NULL, '{"$cf":["decimal","1"]}', '[{"$cf":["decimal","2"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 2, '', 'succeeded', 1, 0, 0, 1, NULL, '{"$cf":["decimal","2"]}', '[{"$cf":["decimal","4"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 2, '', 'retrying', 2, 1, 0, 1, 1704889813.9489782, '{"$cf":["decimal","2"]}', NULL, 'ConnectionError: partner refused the connection');
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 4, '', 'running', 1, 0, 0, 1, NULL, '{"$cf":["decimal","4"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 3, '', 'succeeded', 1, 0, 0, 2, NULL, '{"$cf":["decimal","3"]}', '[{"$cf":["decimal","6"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (20, 'items', 5, '', 'running', 1, 0, 0, 2, NULL, '{"$cf":["decimal","5"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 3, '', 'failed', 1, 1, 0, 2, 1704888005.5959897, '{"$cf":["decimal","3"]}', NULL, 'ConnectionError: partner refused the connection');
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 4, '', 'succeeded', 1, 0, 0, 1, NULL, '{"$cf":["decimal","4"]}', '[{"$cf":["decimal","8"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 5, '', 'succeeded', 1, 0, 0, 2, NULL, '{"$cf":["decimal","5"]}', '[{"$cf":["decimal","10"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 6, '', 'succeeded', 1, 0, 0, 1, NULL, '{"$cf":["decimal","6"]}', '[{"$cf":["decimal","12"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (21, 'items', 7, '', 'succeeded', 1, 0, 0, 2, NULL, '{"$cf":["decimal","7"]}', '[{"$cf":["decimal","14"]},"before"]', NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 0, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","0"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 1, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","1"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 2, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","2"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 3, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","3"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 4, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","4"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 5, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","5"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 6, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","6"]}', NULL, NULL);
INSERT INTO public.celeryflow_shards VALUES (66, 'items', 7, 'west', 'pending', 1, 0, 0, NULL, NULL, '{"$cf":["decimal","7"]}', NULL, NULL);


--
-- Data for Name: celeryflow_steps; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_steps VALUES (17, 'work', 0, 'paused', 1704888002.993823, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (17, 'last', 0, 'paused', 1704888002.993823, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (17, 'first', 0, 'paused', 1704888002.993823, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["paused",null,"celery",null,[],null,false,"",false]', NULL, '3dd2cd79-9488-6376-73d3-ca9c122591bf', NULL, NULL, NULL, 1704888002.993823, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (3, 'first', 0, 'running', 1704888002.938453, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '18a1327c-0f34-68d2-2d5e-4bb4b567a9d9', NULL, 'old@host#3e4db00a', '18a1327c-0f34-68d2-2d5e-4bb4b567a9d9', 1704888002.938453, 1704888002.938453, 1704888004.8851318, 1704888004.9579527, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (8, 'reject', 0, 'branching', 1704888002.9567251, 'failed', 1, 1, 1, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '5a1bed3d-b09e-e409-1798-670597cbea1d', NULL, 'old@host#3e4db00a', '5a1bed3d-b09e-e409-1798-670597cbea1d', 1704888004.9828606, 1704888004.9828606, 1704888005.2593431, 1704888005.2877097, NULL, NULL, NULL, 'rejected', NULL);
INSERT INTO public.celeryflow_steps VALUES (8, 'amount', 0, 'branching', 1704888002.9567251, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4687c87b-25fb-b0ed-9576-eae11d1d3d47', NULL, 'old@host#3e4db00a', '4687c87b-25fb-b0ed-9576-eae11d1d3d47', 1704888002.9567251, 1704888002.9567251, 1704888004.98083, 1704888004.9828606, NULL, NULL, NULL, NULL, '5');
INSERT INTO public.celeryflow_steps VALUES (8, 'review', 0, 'branching', 1704888002.9567251, 'skipped', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888004.9828606, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (9, 'original', 0, 'versioned', 1704888002.960207, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4a41f182-b843-832c-9e34-71f8b0ffe6ec', NULL, 'old@host#3e4db00a', '4a41f182-b843-832c-9e34-71f8b0ffe6ec', 1704888002.960207, 1704888002.960207, 1704888004.9942112, 1704888004.9980092, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (10, 'first', 0, 'expiring', 1704888002.9632506, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '99d9b8ca-dd99-f1e4-9a8e-f0559d0610c2', NULL, 'old@host#3e4db00a', '99d9b8ca-dd99-f1e4-9a8e-f0559d0610c2', 1704888002.9632506, 1704888002.9632506, 1704888005.0023289, 1704888005.0059516, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (11, 'first', 0, 'polling', 1704888002.9664667, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a3bab844-18b3-5dfb-1e86-f71c91360c68', NULL, 'old@host#3e4db00a', 'a3bab844-18b3-5dfb-1e86-f71c91360c68', 1704888002.9664667, 1704888002.9664667, 1704888005.0070684, 1704888005.0110564, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (11, 'last', 0, 'polling', 1704888002.9664667, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (12, 'first', 0, 'limited', 1704888002.9696794, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a3bc80af-540e-dd1e-5a1f-cbafb2d4c3e1', NULL, 'old@host#3e4db00a', 'a3bc80af-540e-dd1e-5a1f-cbafb2d4c3e1', 1704888002.9696794, 1704888002.9696794, 1704888005.0108502, 1704888005.016695, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (12, 'last', 0, 'limited', 1704888002.9696794, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (13, 'first', 0, 'revoked', 1704888002.9728189, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '366ca610-5f8c-c3a9-7a6b-6715c487fd01', NULL, 'old@host#3e4db00a', '366ca610-5f8c-c3a9-7a6b-6715c487fd01', 1704888002.9728189, 1704888002.9728189, 1704888005.0153828, 1704888005.0195918, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (16, 'first', 0, 'serial', 1704888002.9828537, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '66b556c4-c1ac-20a3-afbe-94098ed43455', NULL, 'old@host#3e4db00a', '66b556c4-c1ac-20a3-afbe-94098ed43455', 1704888002.985029, 1704888002.985029, 1704888005.0302265, 1704888005.0432637, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (16, 'last', 0, 'serial', 1704888002.9828537, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (18, 'work', 0, 'drained', 1704888002.9979084, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, 'south', NULL, '["","closed","celery","south",[],null,false,"",false]', NULL, '2cec53a3-6217-bec5-d5d0-fc55fa8bcf49', NULL, NULL, NULL, 1704888005.0466237, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (7, 'work', 0, 'idempotent', 1704888002.953085, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4028dc18-8ad5-e696-0082-6ff9d99e666f', NULL, 'old@host#3e4db00a', '4028dc18-8ad5-e696-0082-6ff9d99e666f', 1704888004.963991, 1704888004.963991, 1704888005.2795773, 1704888005.2811892, NULL, NULL, NULL, NULL, '"idempotent/1/work"');
INSERT INTO public.celeryflow_steps VALUES (8, 'report', 0, 'branching', 1704888002.9567251, 'pending', 1, 1, 0, 0, 1, 2, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (5, 'work', 0, 'failing', 1704888002.9459496, 'failed', 1, 1, 1, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '93c00111-a4d9-d4ab-3b21-35283bf4e478', NULL, 'old@host#3e4db00a', '93c00111-a4d9-d4ab-3b21-35283bf4e478', 1704888004.9660604, 1704888004.9660604, 1704888005.3065844, 1704888005.3089767, NULL, NULL, NULL, 'ConnectionError: partner refused the connection', NULL);
INSERT INTO public.celeryflow_steps VALUES (5, 'last', 0, 'failing', 1704888002.9459496, 'upstream_failed', 1, 1, 0, 0, 0, 1, 1, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.3089767, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (1, 'last', 0, 'plain', 1704888002.8371952, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '51856e7f-2df0-398a-8db0-c22611b7056d', NULL, 'old@host#3e4db00a', '51856e7f-2df0-398a-8db0-c22611b7056d', 1704888005.237229, 1704888005.237229, 1704888005.4071262, 1704888005.408681, NULL, NULL, NULL, NULL, '["before","before","before"]');
INSERT INTO public.celeryflow_steps VALUES (8, 'compensate', 0, 'branching', 1704888002.9567251, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a887f787-b087-4963-c68c-b699c994076f', NULL, 'old@host#3e4db00a', 'a887f787-b087-4963-c68c-b699c994076f', 1704888005.4266763, 1704888005.2877097, 1704888005.4219499, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (6, 'first', 0, 'manual', 1704888002.949497, 'succeeded', 2, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2cf59f40-49fe-0669-55a3-42ae77e6eeca', NULL, 'old@host#3e4db00a', '2cf59f40-49fe-0669-55a3-42ae77e6eeca', 1704888005.909907, 1704888005.909907, 1704888005.9380229, 1704888005.9433517, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (6, 'work', 0, 'manual', 1704888002.949497, 'waiting', 2, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.9433517, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (6, 'last', 0, 'manual', 1704888002.949497, 'pending', 2, 1, 0, 0, 1, 1, 0, 0, 0, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (16, 'work', 0, 'serial', 1704888002.9828537, 'running', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'cc2236ef-50e5-79ac-4b31-27e06ba7c82c', '816d5e23207a38e8ddf16fc9', 'old@host#3e4db00a', 'cc2236ef-50e5-79ac-4b31-27e06ba7c82c', 1704888005.0432637, 1704888005.0432637, 1704888005.3345578, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (9, 'added', 0, 'versioned', 1704888002.960207, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '81ae0b24-e320-4cf2-86e3-d48dd49baf49', NULL, 'old@host#3e4db00a', '81ae0b24-e320-4cf2-86e3-d48dd49baf49', 1704888010.1470175, 1704888010.131939, NULL, NULL, NULL, NULL, '{"handed back": 11}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (20, 'items', 0, 'sharded', 1704888003.0053055, 'sharding', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, 8, '495afe36-2804-8c0b-d11e-c9698d5e487e', NULL, 'celery', NULL, NULL, '02e859bf-f6c1-5ad8-e649-6a986177bcf8', NULL, 'old@host#3e4db00a', '02e859bf-f6c1-5ad8-e649-6a986177bcf8', 1704888003.0053055, 1704888003.0053055, 1704888005.0598986, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (22, 'last', 0, 'approval', 1704888003.0118687, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (23, 'first', 0, 'approval', 1704888003.0155838, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'ce2ab577-6d2a-e7ea-b307-208d1eff3c65', NULL, 'old@host#3e4db00a', 'ce2ab577-6d2a-e7ea-b307-208d1eff3c65', 1704888003.0155838, 1704888003.0155838, 1704888005.0978148, 1704888005.1141827, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (23, 'last', 0, 'approval', 1704888003.0155838, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (24, 'first', 0, 'approval', 1704888003.0176816, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'e1832511-3770-2e7c-81c6-bd57094760e7', NULL, 'old@host#3e4db00a', 'e1832511-3770-2e7c-81c6-bd57094760e7', 1704888003.0176816, 1704888003.0176816, 1704888005.113196, 1704888005.1174736, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (25, 'first', 0, 'sleeping', 1704888003.0267484, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '02db39a2-78fc-acd5-89a9-226f3431dec1', NULL, 'old@host#3e4db00a', '02db39a2-78fc-acd5-89a9-226f3431dec1', 1704888003.0267484, 1704888003.0267484, 1704888005.1270719, 1704888005.1321769, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (25, 'last', 0, 'sleeping', 1704888003.0267484, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (26, 'first', 0, 'sleeping', 1704888003.0301092, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'c3daeff3-c595-f654-a7d2-a36ffd35b594', NULL, 'old@host#3e4db00a', 'c3daeff3-c595-f654-a7d2-a36ffd35b594', 1704888003.0301092, 1704888003.0301092, 1704888005.1315835, 1704888005.1352255, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (26, 'last', 0, 'sleeping', 1704888003.0301092, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (27, 'position', 0, 'typed', 1704888003.0380185, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2474a23b-465c-dbec-b615-5d2edaed5e5f', NULL, 'old@host#3e4db00a', '2474a23b-465c-dbec-b615-5d2edaed5e5f', 1704888003.0380185, 1704888003.0380185, 1704888005.1476946, 1704888005.1531286, NULL, NULL, NULL, NULL, '{"status":"blocked","bounds":[1,2]}');
INSERT INTO public.celeryflow_steps VALUES (27, 'unannotated', 0, 'typed', 1704888003.0380185, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'cb89c7df-c2ee-e144-8d0d-94811ffb26e6', NULL, 'old@host#3e4db00a', 'cb89c7df-c2ee-e144-8d0d-94811ffb26e6', 1704888003.0380185, 1704888003.0380185, 1704888005.1557443, 1704888005.157561, NULL, NULL, NULL, NULL, '[[1,2],"blocked",{"status":"blocked","bounds":[1,2]}]');
INSERT INTO public.celeryflow_steps VALUES (29, 'first', 0, 'consumer', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b4c3200c-8652-bb7d-a37e-55418b32314c', NULL, 'old@host#3e4db00a', 'b4c3200c-8652-bb7d-a37e-55418b32314c', 1704888003.0548027, 1704888003.0548027, 1704888005.164946, 1704888005.1677606, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (33, 'work', 0, 'marked', 1704067200, 'skipped', 1, 2, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '222747f2-710a-4a50-1837-5341783ae861', NULL, 'old@host#3e4db00a', '222747f2-710a-4a50-1837-5341783ae861', 1704888005.3827837, 1704888005.1751297, NULL, 1704888010.5225046, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (35, 'first', 0, 'lookback', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'ce79cc66-1294-ed6b-199a-b168653b696e', NULL, 'old@host#3e4db00a', 'ce79cc66-1294-ed6b-199a-b168653b696e', 1704888003.1013114, 1704888003.1013114, 1704888005.1807852, 1704888005.1839285, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (34, 'first', 0, 'mark_consumer', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'bb5da5dc-9e7f-1e08-71e0-80813f279db0', NULL, 'old@host#3e4db00a', 'bb5da5dc-9e7f-1e08-71e0-80813f279db0', 1704888003.0952759, 1704888003.0952759, 1704888005.178848, 1704888005.184389, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (34, 'work', 0, 'mark_consumer', 1704067200, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.184389, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (36, 'first', 0, 'source', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'f0f7e287-d895-38c2-72b3-f4a3118371de', NULL, 'old@host#3e4db00a', 'f0f7e287-d895-38c2-72b3-f4a3118371de', 1704888003.1038663, 1704888003.1038663, 1704888005.187617, 1704888005.1900668, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (19, 'work', 0, 'configured', 1704888003.00173, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a3ff82be-8e79-3aa0-a451-dd76596ed578', NULL, 'old@host#3e4db00a', 'a3ff82be-8e79-3aa0-a451-dd76596ed578', 1704888005.0583873, 1704888005.0583873, 1704888005.3375566, 1704888005.339208, NULL, NULL, NULL, NULL, '{"rate":{"$cf":["decimal","0.25"]}}');
INSERT INTO public.celeryflow_steps VALUES (22, 'work', 0, 'approval', 1704888003.0118687, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'e6c07c7c-2bfb-d387-0d0f-1d20712a2897', NULL, 'old@host#3e4db00a', 'e6c07c7c-2bfb-d387-0d0f-1d20712a2897', 1704888005.3438153, 1704888005.0918489, 1704888005.3403292, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (19, 'last', 0, 'configured', 1704888003.00173, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '8901ac3a-4cb5-c499-bb00-5961329f407e', NULL, 'old@host#3e4db00a', '8901ac3a-4cb5-c499-bb00-5961329f407e', 1704888005.339208, 1704888005.339208, 1704888005.4277024, 1704888005.4297857, NULL, NULL, NULL, NULL, '["before",{"rate":{"$cf":["decimal","0.25"]}},"before"]');
INSERT INTO public.celeryflow_steps VALUES (29, 'work', 0, 'consumer', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2ee24721-aae6-dfed-d799-ac2c6cc30dc0', NULL, 'old@host#3e4db00a', '2ee24721-aae6-dfed-d799-ac2c6cc30dc0', 1704888005.4388251, 1704888005.4388251, 1704888005.4887295, 1704888005.500393, NULL, NULL, NULL, NULL, '{"20240101":"generation 1"}');
INSERT INTO public.celeryflow_steps VALUES (30, 'first', 0, 'report', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '6ad355f0-a200-7da8-2986-e9accce6362d', NULL, 'old@host#3e4db00a', '6ad355f0-a200-7da8-2986-e9accce6362d', 1704888005.5333908, 1704888005.5333908, 1704888005.5494819, 1704888005.5515563, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (30, 'work', 0, 'report', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9ceeef80-91a9-befe-7d44-d8907752c31d', NULL, 'old@host#3e4db00a', '9ceeef80-91a9-befe-7d44-d8907752c31d', 1704888005.5515563, 1704888005.5515563, 1704888005.5565424, 1704888005.5600805, NULL, NULL, NULL, NULL, '{"20240101":{"20240101":"generation 1"}}');
INSERT INTO public.celeryflow_steps VALUES (28, 'first', 0, 'source', 1704067200, 'succeeded', 2, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'd035a7d0-be7a-ef07-46b4-22f62134b888', NULL, 'old@host#3e4db00a', 'd035a7d0-be7a-ef07-46b4-22f62134b888', 1704888005.9212632, 1704888005.9212632, 1704888005.9396758, 1704888005.9500473, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (28, 'work', 0, 'source', 1704067200, 'succeeded', 2, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4a1aa1b3-bf36-597a-c0d2-799132b9dba0', NULL, 'old@host#3e4db00a', '4a1aa1b3-bf36-597a-c0d2-799132b9dba0', 1704888005.9500473, 1704888005.9500473, 1704888005.9584465, 1704888005.9592862, NULL, NULL, NULL, NULL, '"generation 2"');
INSERT INTO public.celeryflow_steps VALUES (32, 'last', 0, 'redo_consumer', 1704067200, 'pending', 1, 1, 0, 0, 1, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (31, 'first', 0, 'redone', 1704067200, 'succeeded', 2, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '3b24e0ae-2409-161b-871d-083976e856fa', NULL, 'old@host#3e4db00a', '3b24e0ae-2409-161b-871d-083976e856fa', 1704888005.9897037, 1704888005.9897037, 1704888006.00086, 1704888006.0052466, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (31, 'work', 0, 'redone', 1704067200, 'waiting', 2, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '583db6b3-a244-c3d1-05ba-6070624f01cd', NULL, 'old@host#3e4db00a', '583db6b3-a244-c3d1-05ba-6070624f01cd', 1704888006.0248241, 1704888006.0052466, 1704888006.019942, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (39, 'first', 0, 'consumer', 1704672000, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '88eb7014-89ea-4caf-745a-e5adc5bcecae', NULL, 'old@host#3e4db00a', '88eb7014-89ea-4caf-745a-e5adc5bcecae', 1704888003.1154878, 1704888003.1154878, 1704888005.2000766, 1704888005.2064521, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (43, 'first', 0, 'consumer', 1704585600, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b8501b4f-8b47-bc45-8a94-2a65fe4098d9', NULL, 'old@host#3e4db00a', 'b8501b4f-8b47-bc45-8a94-2a65fe4098d9', 1704888003.136478, 1704888003.136478, 1704888005.210413, 1704888005.2135713, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (42, 'work', 0, 'report', 1704672000, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (42, 'last', 0, 'report', 1704672000, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (42, 'first', 0, 'report', 1704672000, 'waiting', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888003.1334455, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (46, 'work', 0, 'holdings', 1704240000, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (46, 'last', 0, 'holdings', 1704240000, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (46, 'first', 0, 'holdings', 1704240000, 'waiting', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888003.1564686, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (49, 'work', 0, 'backfilled', 1704067200, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (49, 'last', 0, 'backfilled', 1704067200, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (50, 'work', 0, 'backfilled', 1704153600, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (50, 'last', 0, 'backfilled', 1704153600, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (49, 'first', 0, 'backfilled', 1704067200, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 10000, false, NULL, NULL, NULL, NULL, '["backfilled",null,"celery",null,[],null,true,"",false]', NULL, '30110e8e-0b22-e2ca-bd38-583829cb3540', NULL, NULL, NULL, 1704888003.175574, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (50, 'first', 0, 'backfilled', 1704153600, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 10000, false, NULL, NULL, NULL, NULL, '["backfilled",null,"celery",null,[],null,true,"",false]', NULL, '2df070b7-d788-763f-91b2-20d3f11727a5', NULL, NULL, NULL, 1704888003.175574, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (51, 'work', 0, 'backfilled', 1704240000, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (51, 'last', 0, 'backfilled', 1704240000, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (52, 'work', 0, 'backfilled', 1704326400, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (52, 'last', 0, 'backfilled', 1704326400, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (51, 'first', 0, 'backfilled', 1704240000, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 10000, false, NULL, NULL, NULL, NULL, '["backfilled",null,"celery",null,[],null,true,"",false]', NULL, 'b261840f-b81e-1009-69f3-22a64a70af10', NULL, NULL, NULL, 1704888003.1798537, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (52, 'first', 0, 'backfilled', 1704326400, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 10000, false, NULL, NULL, NULL, NULL, '["backfilled",null,"celery",null,[],null,true,"",false]', NULL, '30c3b0f1-f120-b234-765b-e2a95ed0c3e6', NULL, NULL, NULL, 1704888003.1798537, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (38, 'first', 0, 'source', 1704240000, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'fd5b1521-3234-22f2-37db-b47820df01ba', NULL, 'old@host#3e4db00a', 'fd5b1521-3234-22f2-37db-b47820df01ba', 1704888003.1130202, 1704888003.1130202, 1704888005.1961372, 1704888005.198848, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (40, 'first', 0, 'node_consumer', 1704672000, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '5e982e4e-1474-4d85-b3d6-33de7e1ab68f', NULL, 'old@host#3e4db00a', '5e982e4e-1474-4d85-b3d6-33de7e1ab68f', 1704888003.1210024, 1704888003.1210024, 1704888005.2023716, 1704888005.2047215, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (39, 'work', 0, 'consumer', 1704672000, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.2064521, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (39, 'last', 0, 'consumer', 1704672000, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (41, 'first', 0, 'newest_consumer', 1704672000, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'f161ca43-4551-0d04-b660-9bd78a89a3b8', NULL, 'old@host#3e4db00a', 'f161ca43-4551-0d04-b660-9bd78a89a3b8', 1704888003.126328, 1704888003.126328, 1704888005.2083106, 1704888005.2117295, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (41, 'last', 0, 'newest_consumer', 1704672000, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (37, 'work', 0, 'consumer', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b27eea20-2cb5-0fb6-31f9-8c85efa3d36c', NULL, 'old@host#3e4db00a', 'b27eea20-2cb5-0fb6-31f9-8c85efa3d36c', 1704888005.4622755, 1704888005.4622755, 1704888005.5233874, 1704888005.5320554, NULL, NULL, NULL, NULL, '{"20240102":"generation 1"}');
INSERT INTO public.celeryflow_steps VALUES (47, 'first', 0, 'valuation', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b8cb7b82-6b87-f298-1ec2-f73752d7f34a', NULL, 'old@host#3e4db00a', 'b8cb7b82-6b87-f298-1ec2-f73752d7f34a', 1704888003.1611767, 1704888003.1611767, 1704888005.2166371, 1704888005.2239573, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (47, 'work', 0, 'valuation', 1704153600, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.2239573, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (53, 'work', 0, 'scheduled', 1704430800, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '476be61a-8351-2b52-d6fb-95ba887ecab9', NULL, 'old@host#3e4db00a', '476be61a-8351-2b52-d6fb-95ba887ecab9', 1704888005.2339182, 1704888005.2339182, 1704888005.40337, 1704888005.4066038, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.celeryflow_steps VALUES (38, 'last', 0, 'source', 1704240000, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '79ad6771-2db0-8754-e59c-b1fc868e87c0', NULL, 'old@host#3e4db00a', '79ad6771-2db0-8754-e59c-b1fc868e87c0', 1704888005.3970335, 1704888005.3970335, 1704888005.4676049, 1704888005.4713614, NULL, NULL, NULL, NULL, '["before","generation 1","before"]');
INSERT INTO public.celeryflow_steps VALUES (53, 'last', 0, 'scheduled', 1704430800, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '781696d6-c1f4-759d-2aaa-bb49ce77ad38', NULL, 'old@host#3e4db00a', '781696d6-c1f4-759d-2aaa-bb49ce77ad38', 1704888005.4066038, 1704888005.4066038, 1704888005.4778097, 1704888005.4823012, NULL, NULL, NULL, NULL, '["before",1,"before"]');
INSERT INTO public.celeryflow_steps VALUES (54, 'work', 0, 'scheduled', 1704690000, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2c13afe8-1707-a030-0ac7-134fc12b82dd', NULL, 'old@host#3e4db00a', '2c13afe8-1707-a030-0ac7-134fc12b82dd', 1704888005.5384912, 1704888005.5384912, 1704888005.554278, 1704888005.5581791, NULL, NULL, NULL, NULL, '2');
INSERT INTO public.celeryflow_steps VALUES (54, 'last', 0, 'scheduled', 1704690000, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'f74ec6bf-eaac-e886-e8dd-63e1797bf24a', NULL, 'old@host#3e4db00a', 'f74ec6bf-eaac-e886-e8dd-63e1797bf24a', 1704888005.5581791, 1704888005.5581791, 1704888005.5658414, 1704888005.5689023, NULL, NULL, NULL, NULL, '["before",2,"before"]');
INSERT INTO public.celeryflow_steps VALUES (45, 'first', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b97bef5c-2fb2-2a98-74c4-9020480fc077', NULL, 'old@host#3e4db00a', 'b97bef5c-2fb2-2a98-74c4-9020480fc077', 1704888003.1487534, 1704888003.1487534, 1704888005.5809448, 1704888005.5863593, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (44, 'work', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, '15286710-2254-b5ed-9484-39e6e2a4b545', NULL, 'old@host#3e4db00a', '15286710-2254-b5ed-9484-39e6e2a4b545', 1704888005.566357, 1704888005.566357, 1704888005.593415, 1704888005.596715, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.celeryflow_steps VALUES (45, 'last', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4f0f75ee-a06a-5808-396a-1c1a2b7ae16a', NULL, 'old@host#3e4db00a', '4f0f75ee-a06a-5808-396a-1c1a2b7ae16a', 1704888005.6065125, 1704888005.6065125, 1704888005.6164212, 1704888005.6190515, NULL, NULL, NULL, NULL, '["before",1,"before"]');
INSERT INTO public.celeryflow_steps VALUES (56, 'last', 0, 'late', 1704888005.8484378, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (1, 'first', 0, 'plain', 1704888002.8371952, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'df0fa33c-2909-09f4-cfda-279c7961bc91', NULL, 'old@host#3e4db00a', 'df0fa33c-2909-09f4-cfda-279c7961bc91', 1704888002.8371952, 1704888002.8371952, 1704888004.8807623, 1704888004.8963153, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (3, 'last', 0, 'running', 1704888002.938453, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (7, 'first', 0, 'idempotent', 1704888002.953085, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9b369a05-b602-c7b3-681f-b99cae602929', NULL, 'old@host#3e4db00a', '9b369a05-b602-c7b3-681f-b99cae602929', 1704888002.953085, 1704888002.953085, 1704888004.9422534, 1704888004.963991, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (5, 'first', 0, 'failing', 1704888002.9459496, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '341a207d-faaa-ad58-99de-49b477ef880e', NULL, 'old@host#3e4db00a', '341a207d-faaa-ad58-99de-49b477ef880e', 1704888002.9459496, 1704888002.9459496, 1704888004.9155707, 1704888004.9660604, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (4, 'first', 0, 'retrying', 1704888002.9422386, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '3b23988a-273b-f2db-20e7-6e1282f1ae30', NULL, 'old@host#3e4db00a', '3b23988a-273b-f2db-20e7-6e1282f1ae30', 1704888002.9422386, 1704888002.9422386, 1704888004.9036481, 1704888004.96637, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (4, 'last', 0, 'retrying', 1704888002.9422386, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (10, 'last', 0, 'expiring', 1704888002.9632506, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (14, 'first', 0, 'closed', 1704888002.9763324, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'ffef0ea4-27ad-fb9b-615d-7ca92b111991', NULL, 'old@host#3e4db00a', 'ffef0ea4-27ad-fb9b-615d-7ca92b111991', 1704888002.9763324, 1704888002.9763324, 1704888005.0190735, 1704888005.0253878, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (14, 'work', 0, 'closed', 1704888002.9763324, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["","closed","celery",null,[],null,false,"",false]', NULL, '65c551bd-dda2-f080-584f-797a22601895', NULL, NULL, NULL, 1704888005.0253878, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (14, 'last', 0, 'closed', 1704888002.9763324, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (15, 'first', 0, 'placed', 1704888002.9795086, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '62d045e8-800d-8c34-6494-03e96c90d838', NULL, 'old@host#3e4db00a', '62d045e8-800d-8c34-6494-03e96c90d838', 1704888002.9795086, 1704888002.9795086, 1704888005.0226476, 1704888005.025755, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (15, 'last', 0, 'placed', 1704888002.9795086, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (18, 'first', 0, 'drained', 1704888002.9979084, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '28e5f5a4-0771-c432-e60b-5bf467120240', NULL, 'old@host#3e4db00a', '28e5f5a4-0771-c432-e60b-5bf467120240', 1704888002.9979084, 1704888002.9979084, 1704888005.0397954, 1704888005.0466237, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (18, 'last', 0, 'drained', 1704888002.9979084, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (19, 'first', 0, 'configured', 1704888003.00173, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'bfc7ac62-9747-b9ce-03ee-4a962275dbc3', NULL, 'old@host#3e4db00a', 'bfc7ac62-9747-b9ce-03ee-4a962275dbc3', 1704888003.00173, 1704888003.00173, 1704888005.0544395, 1704888005.0583873, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (22, 'first', 0, 'approval', 1704888003.0118687, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '63f8caa0-15d2-5f28-cbb8-7530409597e2', NULL, 'old@host#3e4db00a', '63f8caa0-15d2-5f28-cbb8-7530409597e2', 1704888003.0118687, 1704888003.0118687, 1704888005.0856416, 1704888005.0918489, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (53, 'first', 0, 'scheduled', 1704430800, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '4622090c-d209-3acf-f9d5-646b3f222a5b', NULL, 'old@host#3e4db00a', '4622090c-d209-3acf-f9d5-646b3f222a5b', 1704888004.8755312, 1704888004.8755312, 1704888005.22884, 1704888005.2339182, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (1, 'work', 0, 'plain', 1704888002.8371952, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '8a96ca66-4e4c-62b3-b011-62740c539a8c', NULL, 'old@host#3e4db00a', '8a96ca66-4e4c-62b3-b011-62740c539a8c', 1704888004.8963153, 1704888004.8963153, 1704888005.2346356, 1704888005.237229, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (32, 'first', 0, 'redo_consumer', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'c5b5a6f1-4ec9-b243-45f2-3b456710289d', NULL, 'old@host#3e4db00a', 'c5b5a6f1-4ec9-b243-45f2-3b456710289d', 1704888005.4529142, 1704888005.4529142, 1704888005.518468, 1704888005.520918, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (54, 'first', 0, 'scheduled', 1704690000, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b025a707-314c-b3fe-6cad-2090881d07a7', NULL, 'old@host#3e4db00a', 'b025a707-314c-b3fe-6cad-2090881d07a7', 1704888005.4915147, 1704888005.4915147, 1704888005.5343459, 1704888005.5384912, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (55, 'first', 0, 'scheduled', 1704776400, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '7924eca9-88ac-af30-897e-056a8781cf75', NULL, 'old@host#3e4db00a', '7924eca9-88ac-af30-897e-056a8781cf75', 1704888005.5709884, 1704888005.5709884, 1704888005.5880322, 1704888005.5961308, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (21, 'items', 0, 'failed_shard', 1704888003.008597, 'failed', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, 8, '73994b42-db3b-38c3-4245-076fdf2f17ab', NULL, 'celery', NULL, NULL, 'b2cc1ec0-58db-9de9-8e01-cbdb6faa39d6', NULL, 'old@host#3e4db00a', 'b2cc1ec0-58db-9de9-8e01-cbdb6faa39d6', 1704888003.008597, 1704888003.008597, 1704888005.08264, 1704888005.8062837, NULL, NULL, NULL, '1 of 8 shards failed. Shard 3: ConnectionError: partner refused the connection', NULL);
INSERT INTO public.celeryflow_steps VALUES (55, 'last', 0, 'scheduled', 1704776400, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '0c4d853f-b7ca-3d5f-3cf0-db8156b16a40', NULL, 'old@host#3e4db00a', '0c4d853f-b7ca-3d5f-3cf0-db8156b16a40', 1704888005.608635, 1704888005.608635, 1704888005.6215084, 1704888005.6240451, NULL, NULL, NULL, NULL, '["before",3,"before"]');
INSERT INTO public.celeryflow_steps VALUES (21, 'items', 1, 'failed_shard', 1704888003.008597, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, '73994b42-db3b-38c3-4245-076fdf2f17ab', NULL, 'celery', NULL, NULL, 'f2578b49-7179-1d2d-e0b2-e0273811dc6c', NULL, 'old@host#3e4db00a', 'f2578b49-7179-1d2d-e0b2-e0273811dc6c', 1704888005.0849583, 1704888005.0849583, 1704888005.3547847, 1704888005.790967, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (56, 'first', 0, 'late', 1704888005.8484378, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'fff1f9b3-ba9d-265c-b88e-d2e877c40376', NULL, 'old@host#3e4db00a', 'fff1f9b3-ba9d-265c-b88e-d2e877c40376', 1704888005.8484378, 1704888005.8484378, 1704888005.8567212, 1704888005.8664014, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (57, 'work', 0, 'limited', 1704888005.8819833, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["","ledger","celery",null,[],null,false,"",false]', NULL, '45d191c5-6fb1-a5f2-d200-01cc1780d74d', NULL, NULL, NULL, 1704888005.9013655, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (58, 'first', 0, 'revoked', 1704888005.8883119, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '8bdf304a-1d26-6b73-2eb6-1c1980b01867', NULL, 'old@host#3e4db00a', '8bdf304a-1d26-6b73-2eb6-1c1980b01867', 1704888005.8883119, 1704888005.8883119, 1704888005.91806, 1704888005.9286315, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (31, 'last', 0, 'redone', 1704067200, 'pending', 2, 1, 0, 0, 1, 1, 0, 0, 0, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (24, 'last', 0, 'approval', 1704888003.0176816, 'cancelled', 1, 1, 0, 0, 0, 1, 1, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888010.5156825, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (27, 'tagged', 0, 'typed', 1704888003.0380185, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '3fa68f25-7ac3-a363-7aad-4a1b0928c158', NULL, 'old@host#3e4db00a', '3fa68f25-7ac3-a363-7aad-4a1b0928c158', 1704888003.0380185, 1704888003.0380185, 1704888005.1347015, 1704888005.1393387, NULL, NULL, NULL, NULL, '{"json":[null,true,1,1.5,"\u00e9\n''\\%s\u0000",{"nested":[]}],"decimal":{"$cf":["decimal","12.50"]},"date":{"$cf":["date","2024-02-29"]},"naive datetime":{"$cf":["datetime","2024-01-02T03:04:05.000006"]},"utc datetime":{"$cf":["datetime","2024-01-02T00:00:00+00:00"]},"zoned datetime":{"$cf":["datetime","2024-11-03T01:30:00",1,"America/New_York"]},"time":{"$cf":["time","23:59:01"]},"timedelta":{"$cf":["timedelta",-1,2,3]},"uuid":{"$cf":["uuid","00000000-0000-0000-0000-000000000007"]},"bytes":{"$cf":["bytes","AP8="]},"path":{"$cf":["path","in/day.txt"]},"big integer":{"$cf":["int","0x164c0f9b267bd73e357b7a52794d7c717314437aaa91015348b30795bfcd71c66934e743d86688e743817538b319b86d0536e63a2497390ebd72fd371fd3094fbc119eb28c5d0b14537202f91b7997722121a4b6da9c9ba1e128b7270a3bcf868072c2699e4efa1a5531fd8c837ab341f5da0ad27ed440fb3651d7ffeacc679f9f12891c514fca458f75969c22bc8780119ed200bd7e4a957b94da872c35f0d47a7f680dece81a08c0e77d8bf5ee4a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"]},"floats":[{"$cf":["float","nan"]},{"$cf":["float","inf"]},{"$cf":["float","-inf"]}],"surrogates":{"$cf":["str","7aC97biA"]},"set":{"$cf":["set",[1,2]]},"frozenset":{"$cf":["frozenset",[3]]},"tuple key":{"$cf":["dict",[[{"$cf":["tuple",[1,"a"]]},2],[3,4]]]},"tag key":{"$cf":["dict",[["$cf",["decimal","1"]]]]},"storage keys":{"owed":1,"handed back":2,"until":3}}');
INSERT INTO public.celeryflow_steps VALUES (27, 'payment', 0, 'typed', 1704888003.0380185, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'fbd4e127-e87d-c93b-43a3-bc67bb52e1ec', NULL, 'old@host#3e4db00a', 'fbd4e127-e87d-c93b-43a3-bc67bb52e1ec', 1704888003.0380185, 1704888003.0380185, 1704888005.1495814, 1704888005.1516564, NULL, NULL, NULL, NULL, '{"$cf":["validated","Payment",{"cents":500,"password":{"$cf":["secret","text secret"]},"certificate":{"$cf":["secret",{"$cf":["bytes","Ynl0ZSBzZWNyZXQ="]}]}}]}');
INSERT INTO public.celeryflow_steps VALUES (33, 'first', 0, 'marked', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b0ba9deb-5d1f-4c96-0c31-fa61527a9ffe', NULL, 'old@host#3e4db00a', 'b0ba9deb-5d1f-4c96-0c31-fa61527a9ffe', 1704888003.0841124, 1704888003.0841124, 1704888005.171555, 1704888005.1751297, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (37, 'first', 0, 'consumer', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2f7737d1-a944-27bd-1abb-d6c320558b04', NULL, 'old@host#3e4db00a', '2f7737d1-a944-27bd-1abb-d6c320558b04', 1704888003.1060076, 1704888003.1060076, 1704888005.1906416, 1704888005.1942756, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (40, 'work', 0, 'node_consumer', 1704672000, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.2047215, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (40, 'last', 0, 'node_consumer', 1704672000, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (48, 'first', 0, 'latest', 1704412800, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'f717c681-c950-323e-33cf-63c1a0c42cab', NULL, 'old@host#3e4db00a', 'f717c681-c950-323e-33cf-63c1a0c42cab', 1704888003.170371, 1704888003.170371, 1704888005.2202625, 1704888005.22812, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (10, 'work', 0, 'expiring', 1704888002.9632506, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '09e01639-5ff0-d3db-3103-bafad95acbb0', NULL, 'old@host#3e4db00a', '09e01639-5ff0-d3db-3103-bafad95acbb0', 1704888005.3126018, 1704888005.0059516, 1704888005.3099873, NULL, NULL, NULL, '{"notification approved #1": {"until": 1704891605.311873}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (23, 'work', 0, 'approval', 1704888003.0155838, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2ce4f70e-a539-a046-0004-da09561b2a0e', NULL, 'old@host#3e4db00a', '2ce4f70e-a539-a046-0004-da09561b2a0e', 1704888005.347979, 1704888005.1141827, 1704888005.3461175, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (25, 'work', 0, 'sleeping', 1704888003.0267484, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '01b3fa66-f9b5-0a90-c300-7b2fa927594f', NULL, 'old@host#3e4db00a', '01b3fa66-f9b5-0a90-c300-7b2fa927594f', 1704888005.366726, 1704888005.1321769, 1704888005.3632164, NULL, NULL, NULL, '{"sleep #1": {"until": 1704891605.366676}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (36, 'work', 0, 'source', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '066164cd-8afa-8a25-f219-f2d482243d60', NULL, 'old@host#3e4db00a', '066164cd-8afa-8a25-f219-f2d482243d60', 1704888005.1900668, 1704888005.1900668, 1704888005.3911057, 1704888005.3921661, NULL, NULL, NULL, NULL, '"generation 1"');
INSERT INTO public.celeryflow_steps VALUES (35, 'work', 0, 'lookback', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9012cd88-10f1-2340-00fd-1620a780a03a', NULL, 'old@host#3e4db00a', '9012cd88-10f1-2340-00fd-1620a780a03a', 1704888005.1839285, 1704888005.1839285, 1704888005.3880358, 1704888005.393675, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.celeryflow_steps VALUES (38, 'work', 0, 'source', 1704240000, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'ffac884c-26aa-6d3b-acae-f1750be73a3e', NULL, 'old@host#3e4db00a', 'ffac884c-26aa-6d3b-acae-f1750be73a3e', 1704888005.198848, 1704888005.198848, 1704888005.396238, 1704888005.3970335, NULL, NULL, NULL, NULL, '"generation 1"');
INSERT INTO public.celeryflow_steps VALUES (48, 'work', 0, 'latest', 1704412800, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'cad49be9-85a6-b33b-5a3a-623bd3b1d6e3', NULL, 'old@host#3e4db00a', 'cad49be9-85a6-b33b-5a3a-623bd3b1d6e3', 1704888005.22812, 1704888005.22812, 1704888005.400223, 1704888005.4022894, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (7, 'last', 0, 'idempotent', 1704888002.953085, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a4487ff7-e007-9b4e-2831-c58435882585', NULL, 'old@host#3e4db00a', 'a4487ff7-e007-9b4e-2831-c58435882585', 1704888005.2811892, 1704888005.2811892, 1704888005.418047, 1704888005.4192924, NULL, NULL, NULL, NULL, '["before","idempotent/1/work","before"]');
INSERT INTO public.celeryflow_steps VALUES (48, 'last', 0, 'latest', 1704412800, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '2eb9ab2d-7b78-1894-a6c2-c2b0969e9e32', NULL, 'old@host#3e4db00a', '2eb9ab2d-7b78-1894-a6c2-c2b0969e9e32', 1704888005.4022894, 1704888005.4022894, 1704888005.475114, 1704888005.477287, NULL, NULL, NULL, NULL, '["before","before","before"]');
INSERT INTO public.celeryflow_steps VALUES (29, 'last', 0, 'consumer', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'c70df63b-9509-093b-27b3-58c806f6430a', NULL, 'old@host#3e4db00a', 'c70df63b-9509-093b-27b3-58c806f6430a', 1704888005.500393, 1704888005.500393, 1704888005.5288699, 1704888005.5305228, NULL, NULL, NULL, NULL, '["before",{"20240101":"generation 1"},"before"]');
INSERT INTO public.celeryflow_steps VALUES (43, 'last', 0, 'consumer', 1704585600, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '8b1f9bf9-70ab-9e9a-c734-7eeac679b389', NULL, 'old@host#3e4db00a', '8b1f9bf9-70ab-9e9a-c734-7eeac679b389', 1704888005.5272622, 1704888005.5272622, 1704888005.5434306, 1704888005.5445719, NULL, NULL, NULL, NULL, '["before",{"20240103":"generation 1"},"before"]');
INSERT INTO public.celeryflow_steps VALUES (44, 'first', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, '0b7cefc6-7cbd-ed35-2ba3-7aad7029d074', NULL, 'old@host#3e4db00a', '0b7cefc6-7cbd-ed35-2ba3-7aad7029d074', 1704888003.1487534, 1704888003.1487534, 1704888005.5635233, 1704888005.566357, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (21, 'items', 2, 'failed_shard', 1704888003.008597, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, '73994b42-db3b-38c3-4245-076fdf2f17ab', NULL, 'celery', NULL, NULL, '29b2847a-bb49-2ba2-bd2c-91a6aa127359', NULL, 'old@host#3e4db00a', '29b2847a-bb49-2ba2-bd2c-91a6aa127359', 1704888005.0849583, 1704888005.0849583, 1704888005.3661132, 1704888005.8062837, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (28, 'last', 0, 'source', 1704067200, 'succeeded', 2, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'a6e40e9e-4358-8e8c-bc92-af6cf0150543', NULL, 'old@host#3e4db00a', 'a6e40e9e-4358-8e8c-bc92-af6cf0150543', 1704888005.9592862, 1704888005.9592862, 1704888005.9672344, 1704888005.969598, NULL, NULL, NULL, NULL, '["before","generation 2","before"]');
INSERT INTO public.celeryflow_steps VALUES (34, 'last', 0, 'mark_consumer', 1704067200, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (37, 'last', 0, 'consumer', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '089a2a84-3cd7-39e6-f1fb-f7d06e3fd6a2', NULL, 'old@host#3e4db00a', '089a2a84-3cd7-39e6-f1fb-f7d06e3fd6a2', 1704888005.5320554, 1704888005.5320554, 1704888005.5468135, 1704888005.5476243, NULL, NULL, NULL, NULL, '["before",{"20240102":"generation 1"},"before"]');
INSERT INTO public.celeryflow_steps VALUES (20, 'items', 1, 'sharded', 1704888003.0053055, 'running', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, '495afe36-2804-8c0b-d11e-c9698d5e487e', NULL, 'celery', NULL, NULL, '3064ce20-22f1-144c-8a4e-53c6a27f2f42', '1306faf5f97ffb0fbd43624c', 'old@host#3e4db00a', '3064ce20-22f1-144c-8a4e-53c6a27f2f42', 1704888005.0626104, 1704888005.0626104, 1704888005.3581152, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (24, 'work', 0, 'approval', 1704888003.0176816, 'cancelled', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'be9489c5-f563-1967-2b9b-85d55e2fae94', NULL, 'old@host#3e4db00a', 'be9489c5-f563-1967-2b9b-85d55e2fae94', 1704888005.35353, 1704888005.1174736, 1704888005.3500838, 1704888010.5156825, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (41, 'work', 0, 'newest_consumer', 1704672000, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.2117295, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (47, 'last', 0, 'valuation', 1704153600, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (4, 'work', 0, 'retrying', 1704888002.9422386, 'retrying', 1, 2, 1, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '3a72f40f-e52d-cc42-c876-ec69f810464b', NULL, 'old@host#3e4db00a', '3a72f40f-e52d-cc42-c876-ec69f810464b', 1704888005.2898815, 1704888004.96637, NULL, NULL, NULL, NULL, NULL, 'ConnectionError: partner refused the connection', NULL);
INSERT INTO public.celeryflow_steps VALUES (26, 'work', 0, 'sleeping', 1704888003.0301092, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '25756cff-eff4-87b0-8e3b-a8f485097d11', NULL, 'old@host#3e4db00a', '25756cff-eff4-87b0-8e3b-a8f485097d11', 1704888005.3683774, 1704888005.1352255, 1704888005.360779, NULL, NULL, NULL, '{"sleep #1": {"until": 4815288005.36834}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (27, 'received', 0, 'typed', 1704888003.0380185, 'waiting', 1, 1, 0, 0, 0, 4, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '3d23d5af-108e-5ffb-af07-442aa76aad17', NULL, 'old@host#3e4db00a', '3d23d5af-108e-5ffb-af07-442aa76aad17', 1704888005.3805828, 1704888005.157561, 1704888005.3716168, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (36, 'last', 0, 'source', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '55889f30-a374-2d6f-0434-34071933eb21', NULL, 'old@host#3e4db00a', '55889f30-a374-2d6f-0434-34071933eb21', 1704888005.3921661, 1704888005.3921661, 1704888005.4476957, 1704888005.449261, NULL, NULL, NULL, NULL, '["before","generation 1","before"]');
INSERT INTO public.celeryflow_steps VALUES (43, 'work', 0, 'consumer', 1704585600, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '93d75260-a9ee-23e0-57d4-a97ab9138313', NULL, 'old@host#3e4db00a', '93d75260-a9ee-23e0-57d4-a97ab9138313', 1704888005.4756625, 1704888005.4756625, 1704888005.524065, 1704888005.5272622, NULL, NULL, NULL, NULL, '{"20240103":"generation 1"}');
INSERT INTO public.celeryflow_steps VALUES (30, 'last', 0, 'report', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'f88e6527-ea8d-ede8-da83-d2789205dc13', NULL, 'old@host#3e4db00a', 'f88e6527-ea8d-ede8-da83-d2789205dc13', 1704888005.5600805, 1704888005.5600805, 1704888005.5715623, 1704888005.5742178, NULL, NULL, NULL, NULL, '["before",{"20240101":{"20240101":"generation 1"}},"before"]');
INSERT INTO public.celeryflow_steps VALUES (45, 'work', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b65c5aaf-f26b-8174-c11c-890c7f684d58', NULL, 'old@host#3e4db00a', 'b65c5aaf-f26b-8174-c11c-890c7f684d58', 1704888005.5863593, 1704888005.5863593, 1704888005.6045847, 1704888005.6065125, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.celeryflow_steps VALUES (55, 'work', 0, 'scheduled', 1704776400, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '038c7658-3d70-3e26-f28d-163c26eec585', NULL, 'old@host#3e4db00a', '038c7658-3d70-3e26-f28d-163c26eec585', 1704888005.5961308, 1704888005.5961308, 1704888005.603152, 1704888005.608635, NULL, NULL, NULL, NULL, '3');
INSERT INTO public.celeryflow_steps VALUES (32, 'work', 0, 'redo_consumer', 1704067200, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9f1eac59-fd98-dd7f-2afa-697b8ee7c2ba', NULL, 'old@host#3e4db00a', '9f1eac59-fd98-dd7f-2afa-697b8ee7c2ba', 1704888005.5425436, 1704888005.520918, 1704888005.540614, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (11, 'work', 0, 'polling', 1704888002.9664667, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9e11183e-e761-d34b-c52c-f3e70ff5a683', NULL, 'old@host#3e4db00a', '9e11183e-e761-d34b-c52c-f3e70ff5a683', 1704888006.0373328, 1704888006.0067487, 1704888006.0162518, NULL, NULL, NULL, '{"sleep #1": {"until": 1704888005.3305113}, "poll #1": {"until": null, "value": "[\"before\",{\"$cf\":[\"decimal\",\"1.50\"]}]"}, "notification optional #1": {"until": 1704888005.5183558, "timed_out": true}, "notification approved #1": {"until": null}, "poll #2": {"until": null, "what": "the second file"}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (35, 'last', 0, 'lookback', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '7a098bd7-14e8-ae7e-6ee8-c1e6fef9a2a0', NULL, 'old@host#3e4db00a', '7a098bd7-14e8-ae7e-6ee8-c1e6fef9a2a0', 1704888005.393675, 1704888005.393675, 1704888005.4548287, 1704888005.4589448, NULL, NULL, NULL, NULL, '["before",1,"before"]');
INSERT INTO public.celeryflow_steps VALUES (57, 'first', 0, 'limited', 1704888005.8819833, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '81521b12-9a11-9858-bb06-9372d87d4f3b', NULL, 'old@host#3e4db00a', '81521b12-9a11-9858-bb06-9372d87d4f3b', 1704888005.8819833, 1704888005.8819833, 1704888005.8919642, 1704888005.9013655, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (57, 'last', 0, 'limited', 1704888005.8819833, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (44, 'last', 0, 'holdings', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 10000, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'b8af3859-4e9e-5989-599b-46cbc38297f2', NULL, 'old@host#3e4db00a', 'b8af3859-4e9e-5989-599b-46cbc38297f2', 1704888005.596715, 1704888005.596715, 1704888005.6091504, 1704888005.6116807, NULL, NULL, NULL, NULL, '["before",1,"before"]');
INSERT INTO public.celeryflow_steps VALUES (56, 'work', 0, 'late', 1704888005.8484378, 'waiting', 1, 1, 0, 0, 0, 1, 0, 1, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'dd002378-5e15-1c3a-8591-afbb0e78faaa', NULL, 'old@host#3e4db00a', 'dd002378-5e15-1c3a-8591-afbb0e78faaa', 1704888005.8784854, 1704888005.8664014, 1704888005.876637, NULL, NULL, NULL, '{"notification approved #1": {"until": null}}', NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (13, 'work', 0, 'revoked', 1704888002.9728189, 'cancelled', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'c13e1da6-68d8-46e0-98a7-cf27cf836eba', NULL, 'old@host#3e4db00a', 'c13e1da6-68d8-46e0-98a7-cf27cf836eba', 1704888005.0211327, 1704888005.0211327, 1704888005.3338158, 1704888005.9002495, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (58, 'work', 0, 'revoked', 1704888005.8883119, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["","gateway","celery",null,[],null,false,"",false]', NULL, '29890757-37f8-2640-bbf7-e475e671bb5a', NULL, NULL, NULL, 1704888005.9286315, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (58, 'last', 0, 'revoked', 1704888005.8883119, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (15, 'work', 0, 'placed', 1704888002.9795086, 'running', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', '["",null,"celery",null,[["gpu",1.0]],null,false,"approval",false]', 'old@host', '739d3ee7-054c-6c31-4e4b-2f00194296ca', 'c22cf6466483c5f208085ef7', 'old@host#3e4db00a', '739d3ee7-054c-6c31-4e4b-2f00194296ca', 1704888005.0211327, 1704888005.0211327, 1704888005.0711424, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (20, 'items', 2, 'sharded', 1704888003.0053055, 'running', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, '495afe36-2804-8c0b-d11e-c9698d5e487e', NULL, 'celery', NULL, NULL, 'c27437ef-51be-61a9-d45c-0d1fc34ebe07', '9f3793ac04789ba74f9a7a93', 'old@host#3e4db00a', 'c27437ef-51be-61a9-d45c-0d1fc34ebe07', 1704888005.0626104, 1704888005.0626104, 1704888005.3716645, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (3, 'work', 0, 'running', 1704888002.938453, 'running', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'e08312c5-47a8-cc10-83fa-9ad7934526aa', 'da7c4b6a4e2cf4d6ea454d80', 'old@host#3e4db00a', 'e08312c5-47a8-cc10-83fa-9ad7934526aa', 1704888004.9579527, 1704888004.9579527, 1704888005.2418532, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (12, 'work', 0, 'limited', 1704888002.9696794, 'running', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', '["","ledger","celery",null,[],null,false,"",false]', NULL, 'e8af6e93-1a2e-7328-3fce-7e80c2442a4d', 'c8964b5418243a8aea10fc5f', 'old@host#3e4db00a', 'e8af6e93-1a2e-7328-3fce-7e80c2442a4d', 1704888005.0186312, 1704888005.0186312, 1704888005.325473, NULL, 1704888014.6334789, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (60, 'work', 0, 'serial', 1704888005.8959336, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (60, 'last', 0, 'serial', 1704888005.8959336, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (60, 'first', 0, 'serial', 1704888005.8959336, 'parked', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["serial",null,"celery",null,[],1,false,"",false]', NULL, 'e906f207-880e-e3f6-8d15-264fcf95d2f5', NULL, NULL, NULL, 1704888005.8959336, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (13, 'last', 0, 'revoked', 1704888002.9728189, 'cancelled', 1, 1, 0, 0, 0, 1, 1, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888005.9002495, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (59, 'first', 0, 'placed', 1704888005.8920708, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '52c25291-a941-cab2-b5a4-b47072d54f3c', NULL, 'old@host#3e4db00a', '52c25291-a941-cab2-b5a4-b47072d54f3c', 1704888005.8920708, 1704888005.8920708, 1704888005.9279408, 1704888005.9329824, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (59, 'work', 0, 'placed', 1704888005.8920708, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["",null,"celery",null,[["gpu",1.0]],null,false,"approval",false]', NULL, '0e156b85-48a5-15b5-82dd-75ad007d9c74', NULL, NULL, NULL, 1704888005.9329824, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (59, 'last', 0, 'placed', 1704888005.8920708, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (61, 'first', 0, 'lookback', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '7101c01a-fccd-f5ff-7839-b1f8b5fd10ce', NULL, 'old@host#3e4db00a', '7101c01a-fccd-f5ff-7839-b1f8b5fd10ce', 1704888005.9337978, 1704888005.9337978, 1704888005.948596, 1704888005.9546313, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (61, 'work', 0, 'lookback', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '232bc30d-704f-d350-e526-a3ce0b8d669d', NULL, 'old@host#3e4db00a', '232bc30d-704f-d350-e526-a3ce0b8d669d', 1704888005.9546313, 1704888005.9546313, 1704888005.9629295, 1704888005.9776583, NULL, NULL, NULL, NULL, '2');
INSERT INTO public.celeryflow_steps VALUES (61, 'last', 0, 'lookback', 1704153600, 'succeeded', 1, 1, 0, 0, 0, 2, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '5979d6bd-9f61-3944-2fb3-8fce83f17bba', NULL, 'old@host#3e4db00a', '5979d6bd-9f61-3944-2fb3-8fce83f17bba', 1704888005.9776583, 1704888005.9776583, 1704888005.9851003, 1704888005.9863892, NULL, NULL, NULL, NULL, '["before",2,"before"]');
INSERT INTO public.celeryflow_steps VALUES (62, 'first', 0, 'contended', 1704888010.2924514, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9399ccdf-cb60-68fe-f7cb-5bcc6f8f308d', NULL, NULL, NULL, 1704888010.2924514, 1704888010.2924514, NULL, 1704888010.304273, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (62, 'last', 0, 'contended', 1704888010.2924514, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (63, 'first', 0, 'queued', 1704888010.3269553, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '98b3ebad-e75e-cbb8-bc6f-7d2a4e2b8c0a', NULL, NULL, NULL, 1704888010.3269553, 1704888010.3269553, NULL, 1704888010.3331158, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (63, 'last', 0, 'queued', 1704888010.3269553, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (63, 'work', 0, 'queued', 1704888010.3269553, 'queued', 1, 1, 0, 0, 0, 1, 0, 0, -5, false, NULL, NULL, NULL, 'offline', NULL, NULL, '51f9a13e-41d2-2c0c-cdcd-3b68d453a56d', NULL, NULL, NULL, 1704888010.3331158, 1704888010.3331158, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (64, 'first', 0, 'capped', 1704888010.3526704, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, '9db473ae-903a-85cd-5792-0ea09df8563b', NULL, NULL, NULL, 1704888010.3526704, 1704888010.3526704, NULL, 1704888010.3555486, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (64, 'last', 0, 'capped', 1704888010.3526704, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (64, 'work', 0, 'capped', 1704888010.3526704, 'queued', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, 'capped', NULL, NULL, '9c005cdf-de54-02dc-8656-a0e793e1ebe5', NULL, NULL, NULL, 1704888010.3575363, 1704888010.3575363, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (65, 'first', 0, 'capped', 1704888010.375625, 'succeeded', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, NULL, NULL, NULL, 'celery', NULL, NULL, 'af32e665-e13a-57c6-4cff-61d89e7501c8', NULL, NULL, NULL, 1704888010.375625, 1704888010.375625, NULL, 1704888010.3786216, NULL, NULL, NULL, NULL, '"before"');
INSERT INTO public.celeryflow_steps VALUES (65, 'last', 0, 'capped', 1704888010.375625, 'pending', 1, 1, 0, 0, 1, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (65, 'work', 0, 'capped', 1704888010.375625, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, NULL, '["",null,"capped",null,[],null,false,"",false]', NULL, '8af355f7-343e-9e8e-3221-ebcbcb864ddb', NULL, NULL, NULL, 1704888010.3786216, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (62, 'work', 0, 'contended', 1704888010.2924514, 'parked', 1, 1, 0, 0, 0, 1, 0, 0, 0, false, NULL, NULL, NULL, 'celery', '["","contended","celery",null,[],null,false,"",true]', NULL, 'd76620ad-9fc7-fdeb-0153-493205c622c5', NULL, NULL, NULL, 1704888010.3093913, 1704888010.3093913, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (66, 'items', 0, 'queued_lanes', 1704888010.4204748, 'sharding', 1, 1, 0, 0, 0, 0, 0, 0, 0, true, 8, 'c6ff6a00-4db2-b3bd-bcad-f88058574ea6', NULL, 'celery', NULL, NULL, '75d9c92b-f284-1fab-0f14-c11afd8b1e28', NULL, 'old@host', '75d9c92b-f284-1fab-0f14-c11afd8b1e28', 1704888010.4204748, 1704888010.4204748, 1704888010.433148, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (66, 'items', 1, 'queued_lanes', 1704888010.4204748, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, 'c6ff6a00-4db2-b3bd-bcad-f88058574ea6', 'west', 'celery@west', NULL, NULL, '375c2c9c-3cda-9c10-bf4d-9178d9ae294c', NULL, NULL, NULL, 1704888010.4351773, 1704888010.4351773, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (66, 'items', 2, 'queued_lanes', 1704888010.4204748, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, 'c6ff6a00-4db2-b3bd-bcad-f88058574ea6', 'west', 'celery@west', NULL, NULL, '50c1004f-ceb9-589d-c7b1-db4a70e3fe4e', NULL, NULL, NULL, 1704888010.4351773, 1704888010.4351773, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (33, 'last', 0, 'marked', 1704067200, 'succeeded', 1, 1, 0, 0, 0, 1, 0, 0, 0, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888010.519795, NULL, NULL, NULL, NULL, '"marked"');
INSERT INTO public.celeryflow_steps VALUES (67, 'work', 0, 'report', 1704585600, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (67, 'last', 0, 'report', 1704585600, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (67, 'first', 0, 'report', 1704585600, 'waiting', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1704888010.5322957, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (68, 'work', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (68, 'last', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (69, 'work', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (69, 'last', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (70, 'work', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (70, 'last', 0, 'local', 1704888010.5408397, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (68, 'first', 0, 'local', 1704888010.5408397, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, 'celery', NULL, NULL, '4f3ae429-ab2c-2f4a-50aa-6a3145f7f2f4', NULL, NULL, NULL, 1704888010.5408397, 1704888010.5408397, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (69, 'first', 0, 'local', 1704888010.5408397, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, 'celery', NULL, NULL, 'b80749a5-49f7-7328-d608-ed0f345d0e37', NULL, NULL, NULL, 1704888010.5408397, 1704888010.5408397, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (70, 'first', 0, 'local', 1704888010.5408397, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, 'celery', NULL, NULL, '681fe5eb-68f5-043e-7fe7-b223758b321d', NULL, NULL, NULL, 1704888010.5408397, 1704888010.5408397, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (71, 'work', 0, 'plain', 1704888010.559619, 'pending', 1, 1, 0, 0, 1, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (71, 'last', 0, 'plain', 1704888010.559619, 'pending', 1, 1, 0, 0, 2, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.celeryflow_steps VALUES (71, 'first', 0, 'plain', 1704888010.559619, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, false, NULL, NULL, NULL, 'celery', NULL, NULL, '4a161434-604b-a0a3-7ca4-57841b61aa3e', NULL, NULL, NULL, 1704888010.559619, 1704888010.559619, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


--
-- Data for Name: celeryflow_strays; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_strays VALUES ('b3ece46bd3fd8137c4fed455', 13, 'work', 'old@host#3e4db00a', 'c13e1da6-68d8-46e0-98a7-cf27cf836eba', '["","gateway","celery",null,[],null,false,"",false]', NULL, 1704888014.6334789);


--
-- Data for Name: celeryflow_workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.celeryflow_workers VALUES ('old@host#3e4db00a', 'old@host', '{"definitions": {"approval": "c30d275bb868cd7647b122fe", "archived": "07550570601c01fe8383de29", "backfilled": "1c68c601a920a1ef651417c0", "branching": "266fda17c22873d14f7b5990", "capped": "e108dc9001303205e63ac1ef", "closed": "eb5fd77bba8103a9822ea42e", "configured": "e857f593e136c162ece97bc9", "consumer": "6a14e23fbcabe57bbf89bb66", "contended": "e61fecc63017e3ad44dc985a", "drained": "92463bc3fc6430349c17eaf7", "expiring": "7f3b97385d1b2f8868fe18d2", "failed_shard": "8e39221ada68e0820a748089", "failing": "b76d19721dca87e0a79073a6", "holdings": "341e9953d79ee5853d90d3d6", "idempotent": "ec72a06f824d44fe86ae0078", "late": "c6938ba7081205a1bb3bb121", "latest": "a48450c58e544a01caa93938", "limited": "40c6965b2373ea5b961ffbc0", "local": "52749c3e2fa17ec0e2a6ce59", "lookback": "38353a557a473f6167fee913", "manual": "4846d1122968cb894f4b711d", "mark_consumer": "554858bfcb22ba75e146d4a0", "marked": "86a41cede633145a2da1eafa", "newest_consumer": "8f5524eb377ec99a06d9247a", "node_consumer": "93b9051b63c86ceb0ecfa012", "paused": "8aef25e2b5bd757ec87c7635", "placed": "21937f88e6cf8445e7e4ab7d", "plain": "f7aee4bf66fce981964de752", "polling": "37be7ed0ef60dc7bd3b56365", "queued": "b2e3cb2f9d97a9c6a9aeab6b", "queued_lanes": "9a81661b4024b25611f60b53", "redo_consumer": "224c81b49787411d9ba2ffb6", "redone": "3af335042c2daee7986a83cb", "report": "3e011df8d85ff19e46c8562b", "retrying": "3044aca3ba88b0fe0a7922d3", "revoked": "2fd682f21c1966f56901771e", "running": "4d825f20a9865b57c7fdfe24", "scheduled": "cf2135c07d13ab5c86f5c052", "serial": "c6d006ee9f7dad790f529d45", "sharded": "ad7203d8057a2aa98d9aaf13", "sleeping": "7ca1331c1994ca674e68725a", "source": "22ee0ca1b28ce562ffaa1605", "typed": "0ee12d55759959f0ecd1b688", "valuation": "edcc25f9419dde6f04379d0c", "versioned": "5b187fb3b9f79b8cea6a8309"}, "queues": ["celery", "celery@east"], "resources": {"cpu": 2.0, "gpu": 1.0, "memory": 1073741824.0}, "site": "east", "slots": 16, "takes_placed": true}', 7, 0.623, 0.046, 1704888009.6330113, 1704888014.6334789);


--
-- Name: celeryflow_gates_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.celeryflow_gates_id_seq', 49, true);


--
-- Name: celeryflow_history_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.celeryflow_history_id_seq', 87, true);


--
-- Name: celeryflow_logs_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.celeryflow_logs_id_seq', 51, true);


--
-- Name: celeryflow_outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.celeryflow_outbox_id_seq', 49, true);


--
-- Name: celeryflow_runs_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.celeryflow_runs_id_seq', 71, true);


--
-- Name: celeryflow_alembic_version celeryflow_alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_alembic_version
    ADD CONSTRAINT celeryflow_alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: celeryflow_alerts celeryflow_alerts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_alerts
    ADD CONSTRAINT celeryflow_alerts_pkey PRIMARY KEY (cause, run_id);


--
-- Name: celeryflow_controls celeryflow_controls_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_controls
    ADD CONSTRAINT celeryflow_controls_pkey PRIMARY KEY (kind, name);


--
-- Name: celeryflow_definitions celeryflow_definitions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_definitions
    ADD CONSTRAINT celeryflow_definitions_pkey PRIMARY KEY (digest);


--
-- Name: celeryflow_edges celeryflow_edges_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_edges
    ADD CONSTRAINT celeryflow_edges_pkey PRIMARY KEY (run_id, source, target);


--
-- Name: celeryflow_flows celeryflow_flows_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_flows
    ADD CONSTRAINT celeryflow_flows_pkey PRIMARY KEY (name);


--
-- Name: celeryflow_gates celeryflow_gates_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_gates
    ADD CONSTRAINT celeryflow_gates_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_history celeryflow_history_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_history
    ADD CONSTRAINT celeryflow_history_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_logs celeryflow_logs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_logs
    ADD CONSTRAINT celeryflow_logs_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_marks celeryflow_marks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_marks
    ADD CONSTRAINT celeryflow_marks_pkey PRIMARY KEY (name);


--
-- Name: celeryflow_notifications celeryflow_notifications_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_notifications
    ADD CONSTRAINT celeryflow_notifications_pkey PRIMARY KEY (flow, key, name);


--
-- Name: celeryflow_outbox celeryflow_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_outbox
    ADD CONSTRAINT celeryflow_outbox_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_partitions celeryflow_partitions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_partitions
    ADD CONSTRAINT celeryflow_partitions_pkey PRIMARY KEY (flow, period);


--
-- Name: celeryflow_run_slots celeryflow_run_slots_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_run_slots
    ADD CONSTRAINT celeryflow_run_slots_pkey PRIMARY KEY (run_id);


--
-- Name: celeryflow_runs celeryflow_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_runs
    ADD CONSTRAINT celeryflow_runs_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_shards celeryflow_shards_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_shards
    ADD CONSTRAINT celeryflow_shards_pkey PRIMARY KEY (run_id, node, number);


--
-- Name: celeryflow_steps celeryflow_steps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_steps
    ADD CONSTRAINT celeryflow_steps_pkey PRIMARY KEY (run_id, node, lane);


--
-- Name: celeryflow_strays celeryflow_strays_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_strays
    ADD CONSTRAINT celeryflow_strays_pkey PRIMARY KEY (token);


--
-- Name: celeryflow_workers celeryflow_workers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.celeryflow_workers
    ADD CONSTRAINT celeryflow_workers_pkey PRIMARY KEY (id);


--
-- Name: celeryflow_alerts_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_alerts_run ON public.celeryflow_alerts USING btree (run_id);


--
-- Name: celeryflow_gates_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_gates_due ON public.celeryflow_gates USING btree (due_at) WHERE (due_at IS NOT NULL);


--
-- Name: celeryflow_gates_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_gates_run ON public.celeryflow_gates USING btree (run_id, opened);


--
-- Name: celeryflow_gates_upstream; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_gates_upstream ON public.celeryflow_gates USING btree (upstream, upstream_key, opened) WHERE (upstream IS NOT NULL);


--
-- Name: celeryflow_history_lost; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_history_lost ON public.celeryflow_history USING btree (at) WHERE (what = 'lost'::text);


--
-- Name: celeryflow_history_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_history_run ON public.celeryflow_history USING btree (run_id, id);


--
-- Name: celeryflow_logs_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_logs_run ON public.celeryflow_logs USING btree (run_id, node, id);


--
-- Name: celeryflow_outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_outbox_due ON public.celeryflow_outbox USING btree (due_at);


--
-- Name: celeryflow_partitions_rank; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_partitions_rank ON public.celeryflow_partitions USING btree (flow, rank);


--
-- Name: celeryflow_runs_backfill; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_runs_backfill ON public.celeryflow_runs USING btree (backfill) WHERE ((backfill IS NOT NULL) AND (state = 'active'::text));


--
-- Name: celeryflow_runs_deadline; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_runs_deadline ON public.celeryflow_runs USING btree (deadline) WHERE (deadline IS NOT NULL);


--
-- Name: celeryflow_runs_key; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX celeryflow_runs_key ON public.celeryflow_runs USING btree (flow, key);


--
-- Name: celeryflow_runs_rank; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_runs_rank ON public.celeryflow_runs USING btree (flow, rank, id);


--
-- Name: celeryflow_runs_stale; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_runs_stale ON public.celeryflow_runs USING btree (flow, rank) WHERE stale;


--
-- Name: celeryflow_runs_unsucceeded; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_runs_unsucceeded ON public.celeryflow_runs USING btree (flow, state, rank, id) WHERE (state <> 'succeeded'::text);


--
-- Name: celeryflow_shards_unsucceeded; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_shards_unsucceeded ON public.celeryflow_shards USING btree (run_id, node, state, site, number) WHERE (state <> 'succeeded'::text);


--
-- Name: celeryflow_steps_occupying; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_steps_occupying ON public.celeryflow_steps USING btree (hold) WHERE ((hold IS NOT NULL) AND (state <> 'parked'::text));


--
-- Name: celeryflow_steps_parked; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_steps_parked ON public.celeryflow_steps USING btree (hold, urgency, rank, run_id) WHERE (state = 'parked'::text);


--
-- Name: celeryflow_steps_queued; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_steps_queued ON public.celeryflow_steps USING btree (queue, urgency, sent_at) WHERE (state = 'queued'::text);


--
-- Name: celeryflow_steps_running; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX celeryflow_steps_running ON public.celeryflow_steps USING btree (worker) WHERE (state = 'running'::text);


--
-- PostgreSQL database dump complete
--


