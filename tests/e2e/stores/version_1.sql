-- A store of version 1 with a job that succeeded, one that failed and one that is queued.
BEGIN TRANSACTION;
CREATE TABLE jobs (  sequence INTEGER PRIMARY KEY AUTOINCREMENT,  id TEXT NOT NULL UNIQUE,  source TEXT NOT NULL,  state TEXT NOT NULL,  created_ms INTEGER NOT NULL,  started_ms INTEGER,  finished_ms INTEGER,  not_before_ms INTEGER NOT NULL DEFAULT 0,  attempt INTEGER NOT NULL DEFAULT 0,  crashes INTEGER NOT NULL DEFAULT 0,  idempotency_key TEXT UNIQUE,  fingerprint INTEGER,  stored_bytes INTEGER NOT NULL,  result_bytes INTEGER NOT NULL DEFAULT 0,  result_is_tar INTEGER NOT NULL DEFAULT 0,  options TEXT NOT NULL,  counters TEXT,  error TEXT,  input_names BLOB,  report TEXT);
INSERT INTO "jobs" VALUES(1,'af0328ed09c30d53be3115b40ecf9a7a','jobs','succeeded',1798218658332,1798218658335,1798218658337,0,1,0,NULL,0,1236,722,0,'{"target":"cpu","passes":["gelu"],"assume":[],"external_data":"auto","require":[]}','{"gelu":1}',NULL,NULL,'{
  "target": "cpu",
  "passes": [
    "gelu"
  ],
  "assume": [],
  "exact": true,
  "counters": {
    "gelu": 1
  },
  "declined": [],
  "nodes": {
    "before": 7,
    "after": 3
  },
  "ops": {
    "before": {
      "Add": 1,
      "Div": 1,
      "Erf": 1,
      "MatMul": 2,
      "Mul": 2
    },
    "after": {
      "MatMul": 2,
      "com.microsoft.Gelu": 1
    }
  },
  "bytes": {
    "before": 804,
    "after": 722
  },
  "timings_ms": {
    "read": 0.331,
    "passes": 0.115,
    "plan": 0.069
  }
}
');
INSERT INTO "jobs" VALUES(2,'3da824e627dd7ad49240f6fc6e8dcc0f','jobs','failed',1798218658354,1798218658356,1798218658358,0,1,0,NULL,0,0,0,0,'{"target":"cpu","passes":["gelu"],"assume":[],"external_data":"auto","require":[]}',NULL,'{"code":"not_onnx","detail":"not an ONNX model: the file is plain text"}',NULL,NULL);
INSERT INTO "jobs" VALUES(3,'30f4772f356fe24e75128bea26bab6e6','jobs','queued',1798218658368,NULL,NULL,0,0,0,NULL,0,804,0,0,'{"target":"cpu","passes":["gelu"],"assume":[],"external_data":"auto","require":[]}',NULL,NULL,X'00',NULL);
CREATE TABLE totals (state TEXT PRIMARY KEY, jobs INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0);
INSERT INTO "totals" VALUES('queued',1,804);
INSERT INTO "totals" VALUES('running',0,0);
INSERT INTO "totals" VALUES('succeeded',1,1236);
INSERT INTO "totals" VALUES('failed',1,0);
INSERT INTO "totals" VALUES('cancelled',0,0);
CREATE INDEX jobs_by_state ON jobs (state, sequence);
CREATE INDEX jobs_by_end ON jobs (finished_ms) WHERE finished_ms IS NOT NULL;
CREATE INDEX results_by_end ON jobs (finished_ms) WHERE result_bytes > 0;
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN  UPDATE totals SET jobs = jobs + 1, bytes = bytes + new.stored_bytes WHERE state = new.state;END;
CREATE TRIGGER job_changed AFTER UPDATE ON jobs BEGIN  UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.stored_bytes WHERE state = old.state;  UPDATE totals SET jobs = jobs + 1, bytes = bytes + new.stored_bytes WHERE state = new.state;END;
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN  UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.stored_bytes WHERE state = old.state;END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',3);
COMMIT;
PRAGMA user_version = 1;
