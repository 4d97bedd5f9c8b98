CREATE TABLE `scheduled_batch_executions` (
  `id` bigint(20) NOT NULL,
  `instance` varbinary(400) NOT NULL,
  `number` bigint(20) NOT NULL,
  `job` varbinary(400) NOT NULL,
  `run_id` bigint(20) NOT NULL,
  `in_series` bigint(20) NOT NULL,
  `status` varbinary(400) NOT NULL,
  `started_at` bigint(20) NOT NULL,
  `lease_until` bigint(20) NOT NULL,
  `stop_asked` bigint(20) NOT NULL,
  `record` longtext NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `instance` (`instance`,`number`),
  KEY `scheduled_batch_executions_job` (`job`,`id`),
  KEY `scheduled_batch_executions_run_id` (`job`,`run_id`),
  KEY `scheduled_batch_executions_age` (`in_series`,`job`,`started_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_batch_executions` VALUES (1,'0564300b6b0ec50bd19a2df943e85c9818fdce58be164778ff312c428ab7b8a1',1,'copy',0,0,'failed',1700066521770634000,1700066536770634000,0,'{\"id\":1,\"job\":\"copy\",\"parameters\":{\"identifying\":{\"day\":\"월요일\"},\"extra\":{}},\"number\":1,\"status\":\"failed\",\"started_at\":\"2027-01-04T12:42:01.770634Z\",\"finished_at\":\"2027-01-04T12:42:01.788102705Z\",\"failure\":\"step `rows` failed: line 5: no\",\"steps\":[{\"name\":\"rows\",\"status\":\"failed\",\"outcome\":null,\"failure\":\"line 5: no\",\"started_at\":\"2027-01-04T12:42:01.775995742Z\",\"finished_at\":\"2027-01-04T12:42:01.788090261Z\",\"read\":2,\"filtered\":0,\"written\":1,\"skipped\":1,\"commits\":1,\"progress\":0.5384615384615384,\"reader\":{\"at\":{\"hash_of_all\":13139917116186316230,\"hash_so_far\":6667346289937777475,\"line\":4,\"offset\":7}},\"writer\":{\"at\":{\"hash\":4146069338309679460,\"length\":5}}}],\"context\":{\"note\":\"kept\"}}');
CREATE TABLE `scheduled_batch_skips` (
  `execution` bigint(20) NOT NULL,
  `number` bigint(20) NOT NULL,
  `item` longtext NOT NULL,
  PRIMARY KEY (`execution`,`number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_batch_skips` VALUES (1,0,'{\"step\":\"rows\",\"phase\":\"read\",\"place\":\"line 3\",\"cause\":\"column `id` has `x`: invalid digit found in string\"}');
CREATE TABLE `scheduled_jobs` (
  `id` varbinary(400) NOT NULL,
  `handler` varbinary(400) NOT NULL,
  `pool` varbinary(400) NOT NULL,
  `due_at` bigint(20) NOT NULL,
  `running` bigint(20) NOT NULL,
  `standing` bigint(20) NOT NULL,
  `spec` longtext NOT NULL,
  `state` longtext NOT NULL,
  `data` longtext DEFAULT NULL,
  `declaration` longtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `scheduled_jobs_due` (`pool`,`due_at`),
  KEY `scheduled_jobs_running` (`running`,`id`),
  KEY `scheduled_jobs_failing` (`standing`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_jobs` VALUES ('crashed','increment','default',1700066537196661000,1,0,'{\"triggers\":[{\"initial_delay\":\"0s\"}]}','{\"next\":[[9223372036854775807,1]],\"leases\":[{\"token\":2646699339463116061,\"node\":\"node-a\",\"since\":1700066522196661000,\"until\":1700066537196661000,\"attempt\":[1700066522194578000,1700066522194578000,1,0,0,false,false,1]}]}','41',NULL);
INSERT INTO `scheduled_jobs` VALUES ('fail_first','fail_first','default',9223372036854775807,0,0,'{\"triggers\":[{\"on_demand\":\"true\"}],\"keys\":{\"retries\":\"1\"}}','{\"next\":[[9223372036854775807,0]]}',NULL,'{\"triggers\":[{\"on_demand\":\"true\"}],\"keys\":{\"retries\":\"1\"}}');
INSERT INTO `scheduled_jobs` VALUES ('increment','increment','default',9223372036854775807,0,0,'{\"triggers\":[{\"on_demand\":\"true\"}]}','{\"next\":[[9223372036854775807,0]]}',NULL,'{\"triggers\":[{\"on_demand\":\"true\"}]}');
INSERT INTO `scheduled_jobs` VALUES ('retrying','fail_first','default',9223372036854775807,0,1,'{\"triggers\":[{\"once_at\":\"2026-03-01T00:00:00Z\"}]}','{\"next\":[[9223372036854775807,1]],\"paused\":true,\"runs\":1,\"failures\":1,\"last_finished\":1700066521792749534,\"last_trouble\":[\"failed\",[\"top\",\"root\"]],\"waiting\":[[1772323200000000000,1700066522792749534,2,1,0,false,false,0]]}',NULL,NULL);
INSERT INTO `scheduled_jobs` VALUES ('예약/1','increment','default',4102704000000000000,0,0,'{\"triggers\":[{\"cron\":\"0 0 9 ? * 2\",\"dialect\":\"quartz\",\"start_at\":\"2100-01-01T00:00:00Z\",\"times\":\"20\",\"zone\":\"Asia/Seoul\"}],\"keys\":{\"timeout\":\"30s\"}}','{\"next\":[[4102704000000000000,0]]}','{\"guest\":\"Zoë\'s\"}',NULL);
CREATE TABLE `scheduled_migrations` (
  `version` bigint(20) NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_migrations` VALUES (1);
INSERT INTO `scheduled_migrations` VALUES (2);
CREATE TABLE `scheduled_nodes` (
  `token` bigint(20) NOT NULL,
  `name` varbinary(400) NOT NULL,
  `started_at` bigint(20) NOT NULL,
  `seen_at` bigint(20) NOT NULL,
  `expires_at` bigint(20) NOT NULL,
  `handlers` longtext NOT NULL,
  `pools` longtext NOT NULL,
  PRIMARY KEY (`token`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_nodes` VALUES (8538445818233623633,'node-a',1700066521761127000,1700066521761281000,1700066536761281000,'[\"fail_first\",\"increment\"]','[\"default\",\"async\"]');
CREATE TABLE `scheduled_runs` (
  `job_id` varbinary(400) NOT NULL,
  `finished_at` bigint(20) NOT NULL,
  `token` bigint(20) NOT NULL,
  `sort` bigint(20) NOT NULL,
  `scheduled_at` bigint(20) NOT NULL,
  `started_at` bigint(20) NOT NULL,
  `lateness` bigint(20) NOT NULL,
  `attempt` bigint(20) NOT NULL,
  `by_hand` bigint(20) NOT NULL,
  `outcome` varbinary(400) NOT NULL,
  `error` longtext DEFAULT NULL,
  `pool` varbinary(400) NOT NULL,
  `node` varbinary(400) NOT NULL,
  PRIMARY KEY (`job_id`,`finished_at`,`token`),
  KEY `scheduled_runs_age` (`sort`,`finished_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_runs` VALUES ('retrying',1700066521792749534,6847204469392003562,4,1772323200000000000,1700066521792557073,26743321792557073,1,0,'failed','[\"top\",\"root\"]','default','node-a');
