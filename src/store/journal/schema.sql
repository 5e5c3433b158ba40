CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,  -- the user's runId
  status TEXT NOT NULL,       -- 'running' until a call ends, and so after a crash
  started_ms INTEGER NOT NULL,
  updated_ms INTEGER NOT NULL,
  -- The rest is about the latest call.
  earlier_record INTEGER NOT NULL DEFAULT 0,  -- its own records have higher ids
  tasks TEXT NOT NULL DEFAULT '[]',           -- JSON
  usd REAL                                    -- but this is what all its calls have cost, if that is known
) STRICT;

-- Only appended to. `key` has no index: a random one would rewrite a page for every record, so a
-- run reads its keys into memory when it opens.
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL,
  key BLOB NOT NULL,  -- a digest of all that the text depends on
  text TEXT NOT NULL,
  memo TEXT,          -- what else a replay needs
  task TEXT,          -- this and the rest are set for the result of a task or an item
  item INTEGER,
  ended_ms INTEGER NOT NULL,
  details TEXT        -- JSON
) STRICT;

CREATE INDEX records_by_run ON records (run);

-- How the latest call's tasks and items ended, where no new record says it: failures, skips and
-- replays. Each call replaces the last one's.
CREATE TABLE outcomes (
  run INTEGER NOT NULL,
  item INTEGER,
  record INTEGER,        -- the one that was replayed
  text TEXT,             -- in place of the record's, which a person may have edited
  details TEXT NOT NULL  -- JSON
) STRICT;

CREATE INDEX outcomes_by_run ON outcomes (run);
