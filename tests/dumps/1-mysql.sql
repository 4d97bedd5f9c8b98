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
INSERT INTO `scheduled_jobs` VALUES ('crashed','increment','default',1700063366821660000,1,0,'{\"triggers\":[{\"initial_delay\":\"0s\"}]}','{\"next\":[[9223372036854775807,1]],\"leases\":[{\"token\":2845156671976367746,\"node\":\"node-a\",\"since\":1700063351821660000,\"until\":1700063366821660000,\"attempt\":[1700063351820569000,1700063351820569000,1,0,0,false,false,1]}]}','41',NULL);
INSERT INTO `scheduled_jobs` VALUES ('fail_first','fail_first','default',9223372036854775807,0,0,'{\"triggers\":[{\"on_demand\":\"true\"}],\"keys\":{\"retries\":\"1\"}}','{\"next\":[[9223372036854775807,0]]}',NULL,'{\"triggers\":[{\"on_demand\":\"true\"}],\"keys\":{\"retries\":\"1\"}}');
INSERT INTO `scheduled_jobs` VALUES ('increment','increment','default',9223372036854775807,0,0,'{\"triggers\":[{\"on_demand\":\"true\"}]}','{\"next\":[[9223372036854775807,0]]}',NULL,'{\"triggers\":[{\"on_demand\":\"true\"}]}');
INSERT INTO `scheduled_jobs` VALUES ('retrying','fail_first','default',9223372036854775807,0,1,'{\"triggers\":[{\"once_at\":\"2026-03-01T00:00:00Z\"}]}','{\"next\":[[9223372036854775807,1]],\"paused\":true,\"runs\":1,\"failures\":1,\"last_finished\":1700063351419761094,\"last_trouble\":[\"failed\",[\"top\",\"root\"]],\"waiting\":[[1772323200000000000,1700063352419761094,2,1,0,false,false,0]]}',NULL,NULL);
INSERT INTO `scheduled_jobs` VALUES ('예약/1','increment','default',4102704000000000000,0,0,'{\"triggers\":[{\"cron\":\"0 0 9 ? * 2\",\"dialect\":\"quartz\",\"start_at\":\"2100-01-01T00:00:00Z\",\"times\":\"20\",\"zone\":\"Asia/Seoul\"}],\"keys\":{\"timeout\":\"30s\"}}','{\"next\":[[4102704000000000000,0]]}','{\"guest\":\"Zoë\'s\"}',NULL);
CREATE TABLE `scheduled_migrations` (
  `version` bigint(20) NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `scheduled_migrations` VALUES (1);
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
INSERT INTO `scheduled_nodes` VALUES (4182428557407051570,'node-a',1700063351405515000,1700063351405665000,1700063366405665000,'[\"fail_first\",\"increment\"]','[\"default\",\"async\"]');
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
INSERT INTO `scheduled_runs` VALUES ('retrying',1700063351419761094,3386767086090921779,4,1772323200000000000,1700063351419539218,26740151419539218,1,0,'failed','[\"top\",\"root\"]','default','node-a');
