//! One file for each subcommand.

mod ablate;
mod alerts;
mod backup;
mod completions;
mod demo;
mod detect;
mod evaluate;
mod flows;
mod forward;
mod malware;
mod replay;
mod requests;
mod run;
mod serve;
mod simulate;
mod status;
mod suppressions;
mod train;
mod triage;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Simulate a company with an intruder in it, and find the campaign.
    Demo(demo::Args),
    /// Find campaigns in flow logs.
    Detect(detect::Args),
    /// List what `detect --state` found, and teach it with verdicts.
    Triage(triage::Args),
    /// Run the whole detector in one process: collect flows, deliver alerts and serve the console.
    Run(Box<run::Args>),
    /// List and judge the campaigns of running tenants.
    Alerts(alerts::Args),
    /// List a running tenant's containment requests, and approve, reject or retry them.
    Requests(requests::Args),
    /// List, preview, add and end a running tenant's suppression rules.
    Suppressions(suppressions::Args),
    /// Show whether running tenants are learning, receiving and delivering.
    Status(status::Args),
    /// Write the flows of a simulated company.
    Simulate(simulate::Args),
    /// Train the model on simulated companies, and on any labelled traffic of your own.
    Train(train::Args),
    /// Measure the model on labelled traffic.
    Evaluate(evaluate::Args),
    /// Train the model without each of its parts, and two plain learners, and print their figures as JSON lines.
    Ablate(ablate::Args),
    /// Attribute malware to threat groups, from VirusTotal reports.
    #[command(subcommand)]
    Malware(Box<malware::Command>),
    /// Print decoded records as JSON lines, before joining or scaling.
    Flows(flows::Args),
    /// Send files to a collector as bidirectional IPFIX, in order of time.
    Replay(replay::Args),
    /// Collect flows at a site, spool them to disk, and send them to a tenant over TLS.
    Forward(Box<forward::Args>),
    /// Run one service, as the operator does on Kubernetes.
    Serve(serve::Arguments),
    /// Write a state directory to a file, or to standard output. It may be in use.
    Backup(backup::BackupArgs),
    /// Read a backup from standard input into a state directory that is not in use.
    Restore(backup::RestoreArgs),
    /// Print a script that completes commands and options in a shell.
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Detect(args) => detect::run(args),
            Self::Triage(args) => triage::run(args),
            Self::Run(args) => run::run(*args),
            Self::Alerts(args) => alerts::run(args),
            Self::Requests(args) => requests::run(args),
            Self::Suppressions(args) => suppressions::run(args),
            Self::Status(args) => status::run(args),
            Self::Simulate(args) => simulate::run(args),
            Self::Train(args) => train::run(args),
            Self::Evaluate(args) => evaluate::run(args),
            Self::Ablate(args) => ablate::run(args),
            Self::Malware(command) => command.run(),
            Self::Flows(args) => flows::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Forward(args) => forward::run(*args),
            Self::Serve(arguments) => arguments.run(),
            Self::Backup(args) => backup::back_up(args),
            Self::Restore(args) => backup::restore(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
