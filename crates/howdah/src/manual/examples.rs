//! The examples that `--help` ends with.

use clap::Command;

pub(super) const EXAMPLES: &str = r#"
howdah copy hdfs://prod/data hdfs://dr/data --delete --exclude _temporary
howdah diff hdfs://prod/data hdfs://dr/data
howdah distcp -update -delete -pugp /data hdfs://dr/data
howdah ls -R hdfs://prod/data
howdah backup hdfs://prod/data hdfs://dr/data --keep-daily 14
howdah backup hbase://zk1:2181/orders s3://vault/hbase
howdah backup namenode://prod /backups/names
howdah points hdfs://dr/data --path tables/orders
howdah restore hdfs://dr/data --path tables/orders --at yesterday --to hdfs://prod/data/tables/orders
howdah verify hdfs://dr/data --sample 1000
howdah drill hdfs://dr/data --sample 1000
howdah prune hdfs://dr/data --keep-daily 14 --keep-weekly 8 --dry-run
howdah pin hdfs://dr/data latest --reason "before the upgrade"
howdah hbase export hbase://zk1:2181/events s3://archive/hbase --chunk 1h
howdah hbase import s3://archive/hbase/events hbase://zk1:2181/january --from 2021-01-01 --to 2021-02-01
howdah hbase migrate hbase://old:2181/orders hbase://new:2181/orders --finish
howdah ingest --data /var/lib/howdah/logs --avro 4141 --to hdfs://prod/logs/%Y/%m/%d --to hdfs://dr/logs/%Y/%m/%d
howdah check --config /etc/howdah/howdah.toml
howdah key new backup.key
howdah key list s3://vault/prod --key-file backup.key
howdah key add s3://vault/prod second.key --key-file backup.key
howdah key remove s3://vault/prod 1a2b3c4d --key-file second.key
howdah serve --config /etc/howdah/howdah.toml
howdah status --json
howdah pause warehouse
howdah resume warehouse
howdah relay --listen 10.2.0.1:1080 --allow 10.1.0.0/16 --credential relay.credential
howdah ha status --conf /etc/hadoop/conf
howdah ha failover --to nn2
howdah ha format-zk --nameservice prod
howdah ha journalnode --conf /etc/hadoop/conf
howdah ha zkfc --conf /etc/hadoop/conf
howdah attach application_1767225600000_0042
howdah completions bash
"#;

/// `words` are those that name the command, such as `howdah ha status`.
pub(super) fn of(words: &str) -> impl Iterator<Item = &'static str> {
    EXAMPLES.lines().filter(move |line| line.strip_prefix(words).is_some_and(|rest| rest.starts_with(' ')))
}

/// Gives each command below this one its examples.
pub fn with_examples(command: Command, words: &str) -> Command {
    command.mut_subcommands(|command| {
        let words = format!("{words} {}", command.get_name());
        let examples = format!("Examples:{}", String::from_iter(of(&words).map(|line| format!("\n  {line}"))));
        match command.get_name() {
            "distcp" => command.override_help(format!("{}\n\n{examples}", distcp::USAGE)),
            _ => with_examples(command.after_help(examples), &words),
        }
    })
}
