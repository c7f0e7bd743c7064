-- Review items too. Every other column is derived from the body, for the queue to sort and filter by.
CREATE TABLE campaigns (
    id TEXT PRIMARY KEY, raised INTEGER NOT NULL, updated INTEGER NOT NULL, review INTEGER NOT NULL,
    state TEXT NOT NULL, priority INTEGER NOT NULL, suppressed_until INTEGER, body TEXT NOT NULL);
CREATE INDEX queue ON campaigns (state, priority, updated, id);
CREATE INDEX campaigns_by_update ON campaigns (updated, review, state);
CREATE INDEX campaigns_by_suppression ON campaigns (suppressed_until) WHERE suppressed_until IS NOT NULL;
CREATE TABLE links (key TEXT, campaign TEXT, strong INTEGER NOT NULL, PRIMARY KEY (key, campaign)) WITHOUT ROWID;
CREATE INDEX links_by_campaign ON links (campaign);
CREATE TABLE findings (
    id TEXT PRIMARY KEY, campaign TEXT NOT NULL, host TEXT NOT NULL, time INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX findings_by_campaign ON findings (campaign, time);
CREATE INDEX findings_by_host ON findings (host, time);
CREATE INDEX findings_by_time ON findings (time);
CREATE TABLE signals (id TEXT PRIMARY KEY, host TEXT NOT NULL, time INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX signals_by_host ON signals (host, time);
CREATE TABLE logons (host TEXT, user TEXT, time INTEGER NOT NULL, PRIMARY KEY (host, user));
CREATE TABLE machines (machine TEXT PRIMARY KEY, host TEXT NOT NULL, since INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX machines_by_host ON machines (host, since);
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, id TEXT NOT NULL,
    not_before INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL);
CREATE INDEX outbox_by_destination ON outbox (destination, number);
CREATE TABLE requests (
    number INTEGER PRIMARY KEY AUTOINCREMENT, campaign TEXT NOT NULL, automatic_at INTEGER, body TEXT NOT NULL);
CREATE INDEX requests_by_campaign ON requests (campaign);
CREATE INDEX requests_by_automatic ON requests (automatic_at) WHERE automatic_at IS NOT NULL;
CREATE TABLE audit (number INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX audit_by_subject ON audit (subject);
CREATE TABLE suppressions (number INTEGER PRIMARY KEY AUTOINCREMENT, expires INTEGER NOT NULL, body TEXT NOT NULL);
CREATE TABLE notes (key TEXT PRIMARY KEY, body TEXT NOT NULL);
