//! The overview in Prometheus's text format. It is made anew for each scrape, so a job that leaves takes its series along.

use std::fmt;
use std::sync::atomic::AtomicU64;

use ingest::{DestinationStatus, Status};
use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text;
pub(super) use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::clock::elapsed;
use crate::job::Task;
use crate::run::Verdict;
use crate::status::{JobStatus, Objective, Overview, Running};

type Labels = Vec<(&'static str, String)>;

struct Scrape<'a> {
    jobs: &'a [JobStatus],
    registry: Registry,
}

pub(super) fn encode(overview: &Overview) -> Result<String, fmt::Error> {
    let mut scrape = Scrape { jobs: &overview.jobs, registry: Registry::with_prefix("howdah") };
    scrape.service(overview);
    scrape.objectives();
    scrape.conditions(overview.now);
    scrape.runs(overview.now);
    scrape.totals();
    scrape.ingests(&overview.ingests);
    scrape.destinations(&overview.ingests);
    let mut text = String::new();
    prometheus_text::encode(&mut text, &scrape.registry).map(|()| text)
}

impl Scrape<'_> {
    fn service(&mut self, overview: &Overview) {
        let mut gauge = |name, help, value: Option<f64>| self.gauge(name, help, value.map(|it| (Labels::new(), it)));
        gauge("start_time_seconds", "When the service started", Some(seconds(overview.started)));
        gauge("reload_failed", "1 if the last reload was refused", flag(overview.configuration_error.is_some()));
        gauge(
            "bandwidth_bytes_per_second",
            "The limit that all jobs share now",
            overview.bandwidth.map(|it| it as f64),
        );
    }

    fn objectives(&mut self) {
        self.of_jobs("rpo_seconds", "The job's objective", |job| Some(job.rpo_seconds? as f64));
        self.of_jobs("point_age_seconds", "Since the snapshot of the newest complete point", |job| {
            Some(job.age_seconds? as f64)
        });
        self.of_jobs("point_bytes", "The size of the newest complete point", |job| {
            Some(job.point.as_ref()?.bytes? as f64)
        });
        self.of_jobs("objective_missed", "1 if no complete point is within the rpo", |job| {
            job.rpo_seconds.and(flag(job.objective == Objective::Missed))
        });
        self.of_jobs("objective_unconfirmed", "1 if the target has not confirmed a point within the rpo", |job| {
            job.rpo_seconds.and(flag(job.objective == Objective::Unconfirmed))
        });
    }

    fn conditions(&mut self, now: Timestamp) {
        self.of_jobs("paused", "1 if the job is paused", |job| flag(job.is_paused));
        self.of_jobs("target_failed", "1 if the target did not list its points", |job| {
            flag(job.target_error.is_some())
        });
        self.of_jobs("overrunning", "1 if backups keep outlasting their interval", |job| flag(job.is_overrunning));
        self.of_jobs("mass_change", "1 if a backup found much deleted or overwritten", |job| flag(job.alarm.is_some()));
        self.of_jobs("expiring", "1 if a TTL will soon drop cells that are not archived", |job| {
            flag(job.peril.is_some())
        });
        self.of_jobs("undelivered_alerts", "Those that the webhook or the command has not taken", |job| {
            Some(job.undelivered as f64)
        });
        self.of_jobs("data_late", "1 if the data that a backup waits for is past its time-out", |job| {
            flag(job.waiting.as_ref().is_some_and(|waiting| now >= waiting.deadline))
        });
        self.of_jobs("replication_lag_seconds", "How far a continuous job's target is behind", |job| {
            Some(elapsed(job.following.as_ref()?.caught_up_to?, now).as_secs_f64())
        });
        self.of_jobs("replication_failed", "1 if replication has stopped, or cannot copy some paths", |job| {
            job.following.as_ref().and_then(|it| flag(it.error.is_some() || it.failed > 0))
        });
        self.of_jobs("replication_fallback", "1 if replication goes by snapshot diffs", |job| {
            flag(job.following.as_ref()?.fallback.is_some())
        });
    }

    fn runs(&mut self, now: Timestamp) {
        fn running(job: &JobStatus, task: Task) -> Option<&Running> {
            job.running.iter().find(|running| running.task == task)
        }
        self.of_tasks("running_seconds", "How long the run that is under way has lasted", |job, task| {
            Some(elapsed(running(job, task)?.began, now).as_secs_f64())
        });
        self.of_tasks("running_planned_bytes", "What the run has found to do so far", |job, task| {
            Some(running(job, task)?.bytes_planned as f64)
        });
        self.of_tasks("running_done_bytes", "What the run has done so far", |job, task| {
            Some(running(job, task)?.bytes_done as f64)
        });
        self.of_tasks("last_run_failed", "1 if the last run failed or was incomplete", |job, task| {
            flag(job.last.get(&task)?.has_failed())
        });
        self.of_tasks("last_run_timestamp_seconds", "When the last run began", |job, task| {
            Some(seconds(job.last.get(&task)?.began))
        });
        self.of_tasks("last_run_duration_seconds", "How long the last run took", |job, task| {
            Some(job.last.get(&task)?.seconds)
        });
        self.of_tasks("next_run_timestamp_seconds", "When the next run is due", |job, task| {
            Some(seconds(*job.next.get(&task)?))
        });
    }

    fn totals(&mut self) {
        let (mut runs, mut bytes) = (Vec::new(), Vec::new());
        for job in self.jobs {
            // A counter that is first seen at 1 shows no increase.
            let expected = job.next.keys().chain([&Task::Backup]).flat_map(|&task| {
                [Verdict::Done, Verdict::Incomplete, Verdict::Failed].map(|verdict| (task, verdict, 0, 0))
            });
            let counted = job.totals.iter().map(|total| (total.task, total.verdict, total.runs, total.bytes));
            for (task, verdict, run_count, byte_count) in expected.chain(counted) {
                let mut labels = labels(job, Some(task));
                bytes.push((labels.clone(), byte_count));
                labels.push(("verdict", verdict.word().into()));
                runs.push((labels, run_count));
            }
        }
        self.counter("runs", "Runs that have ended", runs);
        self.counter("copied_bytes", "What the runs that have ended copied", bytes);
    }

    fn ingests(&mut self, ingests: &[Status]) {
        let each =
            |value: fn(&Status) -> u64| ingests.iter().map(move |it| (vec![("ingest", it.name.clone())], value(it)));
        let mut gauge = |name, help, value| self.gauge(name, help, each(value).map(|(labels, it)| (labels, it as f64)));
        gauge("ingest_running", "1 if the ingest runs", |it| it.is_running.into());
        gauge("ingest_pushing_back", "1 if the log has no room for events", |it| it.pushback.is_some().into());
        gauge("ingest_spool_failed", "1 if a file cannot be taken from the spool", |it| {
            it.spool_error.is_some().into()
        });
        gauge("ingest_log_bytes", "What the log takes on disk", |it| it.log_bytes);
        gauge("ingest_disk_limit_bytes", "The most that the log may take", |it| it.disk_limit);
        self.counter("ingest_accepted_events", "Those that were acknowledged", each(|it| it.accepted));
        self.counter(
            "ingest_refused_requests",
            "Those that were too large or malformed, or met a full log",
            each(|it| it.refused),
        );
        self.counter("ingest_diverted_events", "Those that went to an overflow path", each(|it| it.diverted));
    }

    fn destinations(&mut self, ingests: &[Status]) {
        let each = |value: fn(&DestinationStatus) -> u64| {
            let pairs = ingests.iter().flat_map(|ingest| ingest.destinations.iter().map(move |it| (ingest, it)));
            pairs.map(move |(ingest, it)| {
                (vec![("ingest", ingest.name.clone()), ("destination", it.url.clone())], value(it))
            })
        };
        let mut gauge = |name, help, value| self.gauge(name, help, each(value).map(|(labels, it)| (labels, it as f64)));
        gauge("ingest_backlog_events", "Those that the destination has yet to get", |it| it.events);
        gauge("ingest_backlog_files", "The spooled files that the destination has yet to get", |it| it.files);
        gauge("ingest_backlog_bytes", "What the backlog holds on the local disk", |it| it.bytes);
        gauge("ingest_backlog_age_seconds", "Since the oldest of the backlog arrived", |it| it.age_seconds);
        gauge("ingest_destination_failed", "1 if the last try at a delivery failed", |it| it.error.is_some().into());
        self.counter(
            "ingest_lost_events",
            "Those that damage to the log has kept from the destination",
            each(|it| it.lost_events),
        );
    }

    /// Samples with the same labels are added up.
    fn counter(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        samples.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.registry.register(name, help, family);
    }

    fn of_jobs(&mut self, name: &str, help: &str, value: impl Fn(&JobStatus) -> Option<f64>) {
        self.gauge(name, help, self.jobs.iter().filter_map(|job| value(job).map(|it| (labels(job, None), it))));
    }

    fn of_tasks(&mut self, name: &str, help: &str, value: impl Fn(&JobStatus, Task) -> Option<f64>) {
        let pairs = self.jobs.iter().flat_map(|job| Task::ALL.map(|task| (job, task)));
        self.gauge(
            name,
            help,
            pairs.filter_map(|(job, task)| value(job, task).map(|it| (labels(job, Some(task)), it))),
        );
    }

    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        self.registry.register(name, help, family);
    }
}

/// Prometheus keeps the label `job` for itself.
fn labels(job: &JobStatus, task: Option<Task>) -> Labels {
    [("job_name", job.name.clone())].into_iter().chain(task.map(|task| ("task", task.word().into()))).collect()
}

fn flag(is_so: bool) -> Option<f64> {
    Some(u8::from(is_so).into())
}

fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}
