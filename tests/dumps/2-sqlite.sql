BEGIN TRANSACTION;
CREATE TABLE scheduled_batch_executions (
  id BIGINT NOT NULL,
  instance TEXT NOT NULL,
  number BIGINT NOT NULL,
  job TEXT NOT NULL,
  run_id BIGINT NOT NULL,
  in_series BIGINT NOT NULL,
  status TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  lease_until BIGINT NOT NULL,
  stop_asked BIGINT NOT NULL,
  record TEXT NOT NULL,
  PRIMARY KEY (id),
  UNIQUE (instance, number)
) WITHOUT ROWID;
INSERT INTO "scheduled_batch_executions" VALUES(1,'0564300b6b0ec50bd19a2df943e85c9818fdce58be164778ff312c428ab7b8a1',1,'copy',0,0,'failed',1700066518920874502,1700066533923654846,0,'{"id":1,"job":"copy","parameters":{"identifying":{"day":"월요일"},"extra":{}},"number":1,"status":"failed","started_at":"2027-01-04T12:41:58.920874502Z","finished_at":"2027-01-04T12:41:58.931294531Z","failure":"step `rows` failed: line 5: no","steps":[{"name":"rows","status":"failed","outcome":null,"failure":"line 5: no","started_at":"2027-01-04T12:41:58.922568619Z","finished_at":"2027-01-04T12:41:58.931282358Z","read":2,"filtered":0,"written":1,"skipped":1,"commits":1,"progress":0.5384615384615384,"reader":{"at":{"hash_of_all":13139917116186316230,"hash_so_far":6667346289937777475,"line":4,"offset":7}},"writer":{"at":{"hash":4146069338309679460,"length":5}}}],"context":{"note":"kept"}}');
CREATE TABLE scheduled_batch_skips (
  execution BIGINT NOT NULL,
  number BIGINT NOT NULL,
  item TEXT NOT NULL,
  PRIMARY KEY (execution, number)
) WITHOUT ROWID;
INSERT INTO "scheduled_batch_skips" VALUES(1,0,'{"step":"rows","phase":"read","place":"line 3","cause":"column `id` has `x`: invalid digit found in string"}');
CREATE TABLE scheduled_jobs (
  id TEXT NOT NULL,
  handler TEXT NOT NULL,
  pool TEXT NOT NULL,
  due_at BIGINT NOT NULL,
  running BIGINT NOT NULL,
  standing BIGINT NOT NULL,
  spec TEXT NOT NULL,
  state TEXT NOT NULL,
  data TEXT,
  declaration TEXT,
  PRIMARY KEY (id)
) WITHOUT ROWID;
INSERT INTO "scheduled_jobs" VALUES('crashed','increment','default',1700066534337390716,1,0,'{"triggers":[{"initial_delay":"0s"}]}','{"next":[[9223372036854775807,1]],"leases":[{"token":3732635034029368844,"node":"node-a","since":1700066519337390716,"until":1700066534337390716,"attempt":[1700066519336343352,1700066519336343352,1,0,0,false,false,1]}]}','41',NULL);
INSERT INTO "scheduled_jobs" VALUES('fail_first','fail_first','default',9223372036854775807,0,0,'{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}','{"next":[[9223372036854775807,0]]}',NULL,'{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}');
INSERT INTO "scheduled_jobs" VALUES('increment','increment','default',9223372036854775807,0,0,'{"triggers":[{"on_demand":"true"}]}','{"next":[[9223372036854775807,0]]}',NULL,'{"triggers":[{"on_demand":"true"}]}');
INSERT INTO "scheduled_jobs" VALUES('retrying','fail_first','default',9223372036854775807,0,1,'{"triggers":[{"once_at":"2026-03-01T00:00:00Z"}]}','{"next":[[9223372036854775807,1]],"paused":true,"runs":1,"failures":1,"last_finished":1700066518935881873,"last_trouble":["failed",["top","root"]],"waiting":[[1772323200000000000,1700066519935881873,2,1,0,false,false,0]]}',NULL,NULL);
INSERT INTO "scheduled_jobs" VALUES('예약/1','increment','default',4102704000000000000,0,0,'{"triggers":[{"cron":"0 0 9 ? * 2","dialect":"quartz","start_at":"2100-01-01T00:00:00Z","times":"20","zone":"Asia/Seoul"}],"keys":{"timeout":"30s"}}','{"next":[[4102704000000000000,0]]}','{"guest":"Zoë''s"}',NULL);
CREATE TABLE scheduled_migrations (
  version BIGINT NOT NULL,
  PRIMARY KEY (version)
) WITHOUT ROWID;
INSERT INTO "scheduled_migrations" VALUES(1);
INSERT INTO "scheduled_migrations" VALUES(2);
CREATE TABLE scheduled_nodes (
  token BIGINT NOT NULL,
  name TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  seen_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  handlers TEXT NOT NULL,
  pools TEXT NOT NULL,
  PRIMARY KEY (token)
) WITHOUT ROWID;
INSERT INTO "scheduled_nodes" VALUES(1950220549691746586,'node-a',1700066518912433214,1700066518912436019,1700066533912436019,'["fail_first","increment"]','["default","async"]');
CREATE TABLE scheduled_runs (
  job_id TEXT NOT NULL,
  finished_at BIGINT NOT NULL,
  token BIGINT NOT NULL,
  sort BIGINT NOT NULL,
  scheduled_at BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  lateness BIGINT NOT NULL,
  attempt BIGINT NOT NULL,
  by_hand BIGINT NOT NULL,
  outcome TEXT NOT NULL,
  error TEXT,
  pool TEXT NOT NULL,
  node TEXT NOT NULL,
  PRIMARY KEY (job_id, finished_at, token)
) WITHOUT ROWID;
INSERT INTO "scheduled_runs" VALUES('retrying',1700066518935881873,7025624327883129366,4,1772323200000000000,1700066518935388087,26743318935388087,1,0,'failed','["top","root"]','default','node-a');
CREATE INDEX scheduled_jobs_due ON scheduled_jobs (pool, due_at);
CREATE INDEX scheduled_jobs_running ON scheduled_jobs (id) WHERE running > 0;
CREATE INDEX scheduled_jobs_failing ON scheduled_jobs (id) WHERE standing = 1;
CREATE INDEX scheduled_runs_age ON scheduled_runs (sort, finished_at);
CREATE INDEX scheduled_batch_executions_job ON scheduled_batch_executions (job, id);
CREATE INDEX scheduled_batch_executions_run_id ON scheduled_batch_executions (job, run_id);
CREATE INDEX scheduled_batch_executions_age ON scheduled_batch_executions (job, started_at) WHERE in_series = 1;
COMMIT;
