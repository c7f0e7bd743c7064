-- The one record of verdicts, oldest first. A row outlives its campaign, because the tenant's model goes on using it.
-- `id` is that of what was judged, and `campaign` is the one that holds it now, after any merges.
-- A provisional row was rebuilt from a campaign, and gives way to the detector's own at the first reconciliation.
CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, campaign TEXT NOT NULL,
    fingerprint TEXT NOT NULL, provisional INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL);
CREATE INDEX verdicts_by_campaign ON verdicts (campaign);
-- `user_version` is still the format that the upgrade started from. A new database has nothing to adopt.
INSERT INTO notes SELECT 'adopt_verdicts', 'true' FROM pragma_user_version WHERE user_version = 1;
