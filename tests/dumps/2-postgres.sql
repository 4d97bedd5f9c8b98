CREATE TABLE public.scheduled_batch_executions (
    id bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL,
    in_series bigint NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    lease_until bigint NOT NULL,
    stop_asked bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.scheduled_batch_skips (
    execution bigint NOT NULL,
    number bigint NOT NULL,
    item text NOT NULL
);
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
INSERT INTO public.scheduled_batch_executions VALUES (1, '0564300b6b0ec50bd19a2df943e85c9818fdce58be164778ff312c428ab7b8a1', 1, 'copy', 0, 0, 'failed', 1700066520501808000, 1700066535501808000, 0, '{"id":1,"job":"copy","parameters":{"identifying":{"day":"월요일"},"extra":{}},"number":1,"status":"failed","started_at":"2027-01-04T12:42:00.501808Z","finished_at":"2027-01-04T12:42:00.61063682Z","failure":"step `rows` failed: line 5: no","steps":[{"name":"rows","status":"failed","outcome":null,"failure":"line 5: no","started_at":"2027-01-04T12:42:00.508141598Z","finished_at":"2027-01-04T12:42:00.610622353Z","read":2,"filtered":0,"written":1,"skipped":1,"commits":1,"progress":0.5384615384615384,"reader":{"at":{"hash_of_all":13139917116186316230,"hash_so_far":6667346289937777475,"line":4,"offset":7}},"writer":{"at":{"hash":4146069338309679460,"length":5}}}],"context":{"note":"kept"}}');
INSERT INTO public.scheduled_batch_skips VALUES (1, 0, '{"step":"rows","phase":"read","place":"line 3","cause":"column `id` has `x`: invalid digit found in string"}');
INSERT INTO public.scheduled_jobs VALUES ('fail_first', 'fail_first', 'default', 9223372036854775807, 0, 0, '{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}', '{"next":[[9223372036854775807,0]]}', NULL, '{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}');
INSERT INTO public.scheduled_jobs VALUES ('increment', 'increment', 'default', 9223372036854775807, 0, 0, '{"triggers":[{"on_demand":"true"}]}', '{"next":[[9223372036854775807,0]]}', NULL, '{"triggers":[{"on_demand":"true"}]}');
INSERT INTO public.scheduled_jobs VALUES ('예약/1', 'increment', 'default', 4102704000000000000, 0, 0, '{"triggers":[{"cron":"0 0 9 ? * 2","dialect":"quartz","start_at":"2100-01-01T00:00:00Z","times":"20","zone":"Asia/Seoul"}],"keys":{"timeout":"30s"}}', '{"next":[[4102704000000000000,0]]}', '{"guest":"Zoë''s"}', NULL);
INSERT INTO public.scheduled_jobs VALUES ('retrying', 'fail_first', 'default', 9223372036854775807, 0, 1, '{"triggers":[{"once_at":"2026-03-01T00:00:00Z"}]}', '{"next":[[9223372036854775807,1]],"paused":true,"runs":1,"failures":1,"last_finished":1700066520616868961,"last_trouble":["failed",["top","root"]],"waiting":[[1772323200000000000,1700066521616868961,2,1,0,false,false,0]]}', NULL, NULL);
INSERT INTO public.scheduled_jobs VALUES ('crashed', 'increment', 'default', 1700066536020561000, 1, 0, '{"triggers":[{"initial_delay":"0s"}]}', '{"next":[[9223372036854775807,1]],"leases":[{"token":39145986871571653,"node":"node-a","since":1700066521020561000,"until":1700066536020561000,"attempt":[1700066521019337000,1700066521019337000,1,0,0,false,false,1]}]}', '41', NULL);
INSERT INTO public.scheduled_migrations VALUES (1);
INSERT INTO public.scheduled_migrations VALUES (2);
INSERT INTO public.scheduled_nodes VALUES (1055863536749722894, 'node-a', 1700066520397904000, 1700066520398165000, 1700066535398165000, '["fail_first","increment"]', '["default","async"]');
INSERT INTO public.scheduled_runs VALUES ('retrying', 1700066520616868961, 7573937733702059812, 4, 1772323200000000000, 1700066520616672532, 26743320616672532, 1, 0, 'failed', '["top","root"]', 'default', 'node-a');
ALTER TABLE ONLY public.scheduled_batch_executions
    ADD CONSTRAINT scheduled_batch_executions_instance_number_key UNIQUE (instance, number);
ALTER TABLE ONLY public.scheduled_batch_executions
    ADD CONSTRAINT scheduled_batch_executions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scheduled_batch_skips
    ADD CONSTRAINT scheduled_batch_skips_pkey PRIMARY KEY (execution, number);
ALTER TABLE ONLY public.scheduled_jobs
    ADD CONSTRAINT scheduled_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scheduled_migrations
    ADD CONSTRAINT scheduled_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.scheduled_nodes
    ADD CONSTRAINT scheduled_nodes_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.scheduled_runs
    ADD CONSTRAINT scheduled_runs_pkey PRIMARY KEY (job_id, finished_at, token);
CREATE INDEX scheduled_batch_executions_age ON public.scheduled_batch_executions USING btree (job, started_at) WHERE (in_series = 1);
CREATE INDEX scheduled_batch_executions_job ON public.scheduled_batch_executions USING btree (job, id);
CREATE INDEX scheduled_batch_executions_run_id ON public.scheduled_batch_executions USING btree (job, run_id);
CREATE INDEX scheduled_jobs_due ON public.scheduled_jobs USING btree (pool, due_at);
CREATE INDEX scheduled_jobs_failing ON public.scheduled_jobs USING btree (id) WHERE (standing = 1);
CREATE INDEX scheduled_jobs_running ON public.scheduled_jobs USING btree (id) WHERE (running > 0);
CREATE INDEX scheduled_runs_age ON public.scheduled_runs USING btree (sort, finished_at);
