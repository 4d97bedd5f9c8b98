CREATE TABLE public.scheduled_jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    pool text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    running bigint NOT NULL,
    standing bigint NOT NULL,
    spec text NOT NULL,
    state text NOT NULL,
    data text,
    declaration text
);
CREATE TABLE public.scheduled_migrations (
    version bigint NOT NULL
);
CREATE TABLE public.scheduled_nodes (
    token bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    handlers text NOT NULL,
    pools text NOT NULL
);
CREATE TABLE public.scheduled_runs (
    job_id text NOT NULL COLLATE pg_catalog."C",
    finished_at bigint NOT NULL,
    token bigint NOT NULL,
    sort bigint NOT NULL,
    scheduled_at bigint NOT NULL,
    started_at bigint NOT NULL,
    lateness bigint NOT NULL,
    attempt bigint NOT NULL,
    by_hand bigint NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C",
    error text,
    pool text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO public.scheduled_jobs VALUES ('fail_first', 'fail_first', 'default', 9223372036854775807, 0, 0, '{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}', '{"next":[[9223372036854775807,0]]}', NULL, '{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}');
INSERT INTO public.scheduled_jobs VALUES ('increment', 'increment', 'default', 9223372036854775807, 0, 0, '{"triggers":[{"on_demand":"true"}]}', '{"next":[[9223372036854775807,0]]}', NULL, '{"triggers":[{"on_demand":"true"}]}');
INSERT INTO public.scheduled_jobs VALUES ('예약/1', 'increment', 'default', 4102704000000000000, 0, 0, '{"triggers":[{"cron":"0 0 9 ? * 2","dialect":"quartz","start_at":"2100-01-01T00:00:00Z","times":"20","zone":"Asia/Seoul"}],"keys":{"timeout":"30s"}}', '{"next":[[4102704000000000000,0]]}', '{"guest":"Zoë''s"}', NULL);
INSERT INTO public.scheduled_jobs VALUES ('retrying', 'fail_first', 'default', 9223372036854775807, 0, 1, '{"triggers":[{"once_at":"2026-03-01T00:00:00Z"}]}', '{"next":[[9223372036854775807,1]],"paused":true,"runs":1,"failures":1,"last_finished":1700063350316664291,"last_trouble":["failed",["top","root"]],"waiting":[[1772323200000000000,1700063351316664291,2,1,0,false,false,0]]}', NULL, NULL);
INSERT INTO public.scheduled_jobs VALUES ('crashed', 'increment', 'default', 1700063365677180000, 1, 0, '{"triggers":[{"initial_delay":"0s"}]}', '{"next":[[9223372036854775807,1]],"leases":[{"token":8458848957969695807,"node":"node-a","since":1700063350677180000,"until":1700063365677180000,"attempt":[1700063350675727000,1700063350675727000,1,0,0,false,false,1]}]}', '41', NULL);
INSERT INTO public.scheduled_migrations VALUES (1);
INSERT INTO public.scheduled_nodes VALUES (3620039840947845107, 'node-a', 1700063350128013000, 1700063350128256000, 1700063365128256000, '["fail_first","increment"]', '["default","async"]');
INSERT INTO public.scheduled_runs VALUES ('retrying', 1700063350316664291, 8741853167625506470, 4, 1772323200000000000, 1700063350316471049, 26740150316471049, 1, 0, 'failed', '["top","root"]', 'default', 'node-a');
ALTER TABLE ONLY public.scheduled_jobs
    ADD CONSTRAINT scheduled_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scheduled_migrations
    ADD CONSTRAINT scheduled_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.scheduled_nodes
    ADD CONSTRAINT scheduled_nodes_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.scheduled_runs
    ADD CONSTRAINT scheduled_runs_pkey PRIMARY KEY (job_id, finished_at, token);
CREATE INDEX scheduled_jobs_due ON public.scheduled_jobs USING btree (pool, due_at);
CREATE INDEX scheduled_jobs_failing ON public.scheduled_jobs USING btree (id) WHERE (standing = 1);
CREATE INDEX scheduled_jobs_running ON public.scheduled_jobs USING btree (id) WHERE (running > 0);
CREATE INDEX scheduled_runs_age ON public.scheduled_runs USING btree (sort, finished_at);
