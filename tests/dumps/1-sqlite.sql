BEGIN TRANSACTION;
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
INSERT INTO "scheduled_jobs" VALUES('crashed','increment','default',1700063364264775412,1,0,'{"triggers":[{"initial_delay":"0s"}]}','{"next":[[9223372036854775807,1]],"leases":[{"token":7530545912172726057,"node":"node-a","since":1700063349264775412,"until":1700063364264775412,"attempt":[1700063349261335872,1700063349261335872,1,0,0,false,false,1]}]}','41',NULL);
INSERT INTO "scheduled_jobs" VALUES('fail_first','fail_first','default',9223372036854775807,0,0,'{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}','{"next":[[9223372036854775807,0]]}',NULL,'{"triggers":[{"on_demand":"true"}],"keys":{"retries":"1"}}');
INSERT INTO "scheduled_jobs" VALUES('increment','increment','default',9223372036854775807,0,0,'{"triggers":[{"on_demand":"true"}]}','{"next":[[9223372036854775807,0]]}',NULL,'{"triggers":[{"on_demand":"true"}]}');
INSERT INTO "scheduled_jobs" VALUES('retrying','fail_first','default',9223372036854775807,0,1,'{"triggers":[{"once_at":"2026-03-01T00:00:00Z"}]}','{"next":[[9223372036854775807,1]],"paused":true,"runs":1,"failures":1,"last_finished":1700063348860210399,"last_trouble":["failed",["top","root"]],"waiting":[[1772323200000000000,1700063349860210399,2,1,0,false,false,0]]}',NULL,NULL);
INSERT INTO "scheduled_jobs" VALUES('예약/1','increment','default',4102704000000000000,0,0,'{"triggers":[{"cron":"0 0 9 ? * 2","dialect":"quartz","start_at":"2100-01-01T00:00:00Z","times":"20","zone":"Asia/Seoul"}],"keys":{"timeout":"30s"}}','{"next":[[4102704000000000000,0]]}','{"guest":"Zoë''s"}',NULL);
CREATE TABLE scheduled_migrations (
  version BIGINT NOT NULL,
  PRIMARY KEY (version)
) WITHOUT ROWID;
INSERT INTO "scheduled_migrations" VALUES(1);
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
INSERT INTO "scheduled_nodes" VALUES(2678541081884713119,'node-a',1700063348849456324,1700063348849459459,1700063363849459459,'["fail_first","increment"]','["default","async"]');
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
INSERT INTO "scheduled_runs" VALUES('retrying',1700063348860210399,6935978807473924611,4,1772323200000000000,1700063348859879609,26740148859879609,1,0,'failed','["top","root"]','default','node-a');
CREATE INDEX scheduled_jobs_due ON scheduled_jobs (pool, due_at);
CREATE INDEX scheduled_jobs_running ON scheduled_jobs (id) WHERE running > 0;
CREATE INDEX scheduled_jobs_failing ON scheduled_jobs (id) WHERE standing = 1;
CREATE INDEX scheduled_runs_age ON scheduled_runs (sort, finished_at);
COMMIT;
