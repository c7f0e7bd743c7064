-- `cause` is the id of the signal on which a finding rests. `host` follows its machine's leases, and `moved_to` then
-- holds the same host as JSON.
ALTER TABLE findings ADD COLUMN cause TEXT;
ALTER TABLE findings ADD COLUMN moved_to TEXT;
CREATE INDEX findings_by_cause ON findings (cause) WHERE cause IS NOT NULL;
CREATE INDEX findings_by_victim ON findings (host, campaign, time);
CREATE INDEX strong_links ON links (key, campaign) WHERE strong;

-- A row for each piece of a finding's evidence, with its current figures. A contact with a listed peer has no behaviour.
CREATE TABLE evidence (
    finding TEXT NOT NULL, edge TEXT NOT NULL, behaviour TEXT, detected INTEGER NOT NULL, description TEXT NOT NULL,
    traffic TEXT);
CREATE INDEX evidence_by_finding ON evidence (finding);
CREATE INDEX evidence_by_edge ON evidence (edge, detected);
INSERT INTO evidence
SELECT findings.id,
       printf('%s/%s %s/%s %s %s', value ->> '$.client.site', value ->> '$.client.address', value ->> '$.server.site',
              value ->> '$.server.address', value ->> 'proto', coalesce(value ->> 'port', 0)),
       value ->> 'behaviour', findings.time, value ->> 'description', NULL
FROM findings, json_each(findings.body, '$.evidence');

-- The match with threat intelligence behind a signal. `contact` is NULL for a file.
CREATE TABLE matches (signal TEXT PRIMARY KEY, contact TEXT, time INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX matches_by_contact ON matches (contact, time);

-- The changes that a campaign's body does not hold yet.
CREATE TABLE backlog (number INTEGER PRIMARY KEY AUTOINCREMENT, campaign TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX backlog_by_campaign ON backlog (campaign);
-- A campaign is saved again at `due` in event time or at `due_by_clock`, whichever comes first. While `batch_seconds` is
-- above zero, all its changes wait for that. These are not columns of `campaigns`, whose rows are too large to update.
CREATE TABLE schedule (campaign TEXT PRIMARY KEY, batch_seconds INTEGER NOT NULL, due INTEGER, due_by_clock INTEGER);
CREATE INDEX schedule_by_event_time ON schedule (due) WHERE due IS NOT NULL;
CREATE INDEX schedule_by_clock ON schedule (due_by_clock) WHERE due_by_clock IS NOT NULL;

-- The hosts that an analyst took out of a campaign.
CREATE TABLE exclusions (campaign TEXT, host TEXT, PRIMARY KEY (campaign, host)) WITHOUT ROWID;
CREATE INDEX exclusions_by_host ON exclusions (host);
-- The ids of the campaigns and review items that another campaign took in.
CREATE TABLE aliases (id TEXT PRIMARY KEY, campaign TEXT NOT NULL);
CREATE INDEX aliases_by_campaign ON aliases (campaign);
INSERT OR IGNORE INTO aliases SELECT value, campaigns.id FROM campaigns, json_each(campaigns.body, '$.merged');

CREATE TRIGGER finding_deleted AFTER DELETE ON findings BEGIN
    DELETE FROM evidence WHERE finding = old.id;
END;
CREATE TRIGGER signal_deleted AFTER DELETE ON signals BEGIN
    DELETE FROM matches WHERE signal = old.id;
END;
CREATE TRIGGER campaign_deleted AFTER DELETE ON campaigns BEGIN
    DELETE FROM backlog WHERE campaign = old.id;
    DELETE FROM schedule WHERE campaign = old.id;
    DELETE FROM exclusions WHERE campaign = old.id;
    DELETE FROM aliases WHERE campaign = old.id;
END;
