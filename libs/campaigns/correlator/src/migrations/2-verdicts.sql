-- The one record of verdicts, oldest first. A row outlives its campaign, because the tenant's model goes on using it.
-- `id` is that of what was judged, and `campaign` is the one that holds it now, after any merges.
-- A provisional row was rebuilt from a campaign, and gives way to the detector's own at the first reconciliation.
CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, campaign TEXT NOT NULL,
    fingerprint TEXT NOT NULL, provisional INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL);
CREATE INDEX verdicts_by_campaign ON verdicts (campaign);
-- `user_version` is still the format that the upgrade started from. A new database has nothing to adopt.
INSERT INTO notes SELECT 'adopt_verdicts', 'true' FROM pragma_user_version WHERE user_version = 1;
-- The addresses that each machine has had, with its first and latest lease of each. `body` is the host.
-- A row is superseded if another machine took the address while it was not protected.
CREATE TABLE leases (
    host TEXT, machine TEXT, since INTEGER NOT NULL, time INTEGER NOT NULL, superseded INTEGER NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (host, machine));
CREATE INDEX leases_by_machine ON leases (machine, time);
INSERT INTO leases SELECT host, machine, since, since, 0, body -> '$[1]' FROM machines;
CREATE INDEX unsent_requests ON requests (body ->> 'target') WHERE body ->> 'state' IN ('pending', 'approved', 'failed');
CREATE INDEX failing_requests ON requests (number) WHERE body ->> 'problem' IS NOT NULL;
-- Console sessions that were signed out, each known by the microsecond at which it would have ended.
CREATE TABLE ended_sessions (ends INTEGER PRIMARY KEY);
-- The status counts these, and must not read a whole backlog to do so.
CREATE INDEX set_aside_messages ON outbox (destination) WHERE not_before > 0;
