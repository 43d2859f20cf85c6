//! What one name in a directory adds to the plan.

use std::sync::Arc;

use store::{Entry, ErrorKind, Kind, Name, Path, Result};
use tokio_util::task::TaskTracker;

use super::Walk;
use super::level::{Level, Phase, Scope, Subdirectory};
use super::listings::Found;
use super::policies::Policies;
use crate::filter::Standing;
use crate::plan::{Amount, FileOp, Occupant, Op};
use crate::{Attribute, Keeping, Outcome, Visit, Whose, lock};

/// Hints would be most of a long plan's size, and stale by their turn.
const LONGEST_PLAN_WITH_HINTS: usize = 100_000;

impl Walk {
    pub(super) async fn take(self: &Arc<Self>, level: &Arc<Level>, name: &Name, found: Found, tasks: &TaskTracker) {
        if let Err(error) = self.name(level, name, found, tasks).await {
            self.job.fail(&level.op.path.child(name), error);
        }
    }

    async fn name(self: &Arc<Self>, level: &Arc<Level>, name: &Name, found: Found, tasks: &TaskTracker) -> Result<()> {
        let job = &self.job;
        if lock::is_run_directory(name) {
            return self.run_directory(level, name, found).await;
        }
        let (mut source, mut target) = match found {
            Found::InSource { source, target } => (source, target),
            Found::OnlyInTarget(entry) if job.options.seeks_extras() => return self.extra(level, name, entry).await,
            Found::OnlyInTarget(_) => return Ok(()),
        };
        let path = level.op.path.child(name);
        let standing = job.options.filter.judge((&path, Whose::Source), source.is_directory(), level.scope.standing);
        if standing == Standing::Excluded {
            return Ok(());
        }
        let only = level.scope.only.as_ref().and_then(|only| only.children.get(name)?.narrowing());
        // What has changed may have been under a directory that is a file by now.
        let is_typed = job.options.selection.as_ref().is_some_and(|all| !all.is_of_changes);
        self.check_copyable(&path, &source, is_typed && only.as_ref().is_some_and(|only| !only.children.is_empty()))?;
        let mut policies = <[Policies; 2]>::default();
        if matches!(job.rules.keeping, Keeping::AllWithPolicies) {
            policies[0] = level.scope.policies[0].take_inherited(&mut source);
            policies[1] = target.as_mut().map(|it| level.scope.policies[1].take_inherited(it)).unwrap_or_default();
        }
        if let Some(other) = target.as_ref().filter(|target| target.kind != source.kind) {
            if job.options.warden.is_some() {
                return Ok(());
            }
            self.check_displaceable(level, &path, &source, other).await?;
        }
        let target = Occupant::of(target, source.kind);
        if source.kind == Kind::File {
            return self.file(level, path, source, target);
        }
        let below = Subdirectory { path, source, target, scope: Scope { standing, only, policies } };
        if let Some(mut finds) = self.finds() {
            finds.subdirectories.push(below);
            return Ok(());
        }
        self.visit(level, below, tasks).await
    }

    async fn run_directory(&self, level: &Level, name: &Name, found: Found) -> Result<()> {
        let path = level.op.path.child(name);
        let target = match found {
            Found::InSource { source, .. }
                if !source.is_directory() || !lock::is_genuine(&self.job.source.join(&path)).await? =>
            {
                return Err(self
                    .job
                    .source
                    .join(&path)
                    .error(ErrorKind::Unsupported, "howdah reserves this name; rename it"));
            }
            Found::InSource { target, .. } => {
                tracing::warn!("{} is another run's lock and staging, and is left out", self.job.source.join(&path));
                target
            }
            Found::OnlyInTarget(target) => Some(target),
        };
        match target {
            Some(target) if target.is_directory() => {
                level.push(&self.plan, Phase::Copies, &Op::Sweep(level.op.id, path))
            }
            _ => Ok(()),
        }
    }

    fn check_copyable(&self, path: &Path, source: &Entry, has_selected_children: bool) -> Result<()> {
        let refuse = |cause: String| Err(self.job.source.join(path).error(ErrorKind::Unsupported, cause));
        match source.kind {
            Kind::Symlink | Kind::Special | Kind::Misnamed => {
                refuse(format!("it is a {}, which howdah does not copy or compare; exclude it", source.kind.noun()))
            }
            Kind::File if has_selected_children => {
                refuse("the list of files has it as a directory; correct the list".into())
            }
            _ if self.job.options.is_diff() => Ok(()),
            _ => self.job.target.store.check_path(&self.job.target.path.join(path)),
        }
    }

    async fn check_displaceable(&self, level: &Level, path: &Path, source: &Entry, target: &Entry) -> Result<()> {
        let clash = |advice: &str| {
            let cause =
                format!("it is a {}, and the source's is a {}; {advice}", target.kind.noun(), source.kind.noun());
            Err(self.job.target.join(path).error(ErrorKind::Exists, cause))
        };
        if self.job.options.is_diff() {
            return Ok(());
        }
        if !self.job.options.delete {
            return clash(if self.job.options.leaves_existing { "move it away" } else { "remove it, or add --delete" });
        }
        let survey =
            self.survey(level, path, target, self.standing_in_target(path, target, level.scope.standing)).await?;
        if survey.is_protected {
            return clash("it is excluded, or something in it is, so move it away yourself");
        }
        self.count_extra(level, survey.guarded);
        Ok(())
    }

    pub(super) fn file(&self, level: &Level, path: Path, mut source: Entry, mut target: Occupant<Entry>) -> Result<()> {
        let (job, plan) = (&self.job, &self.plan);
        level.op.zoning.check_decryption(job, &path, &source)?;
        let existing = target.same_kind();
        existing.map_or_else(|| plan.added.add(Amount::of(&source)), |target| plan.shared.add(Amount::of(target)));
        // The top may have to be more private than its source.
        let is_identical = |it: &Entry| !path.is_top() && job.rules.looks_identical(job.comparison(&path), &source, it);
        if existing.is_some_and(|it| job.options.leaves_existing || is_identical(it)) {
            job.unchanged();
            job.visit_once(|| Visit::new(&path, &source, existing, Outcome::Skipped));
            return Ok(());
        }
        let growth = source.size.saturating_sub(existing.map_or(0, |target| target.size));
        let is_replicated = !level.is_striped && job.rules.keeping.has(Attribute::Replication);
        let replicas = source.layout.filter(|_| is_replicated).map_or(1, |layout| layout.replication);
        plan.new_names.add(existing.is_none().into());
        plan.new_bytes.add(growth);
        plan.new_replicated_bytes.add(growth.saturating_mul(replicas.into()));
        job.progress.plan(source.size);
        if let Occupant::SameKind(target) = &mut target {
            target.hint.clear();
        }
        if plan.copies.len() > LONGEST_PLAN_WITH_HINTS {
            source.hint.clear();
        }
        level.push(
            plan,
            Phase::Copies,
            &Op::File(level.op.id, Box::new(FileOp { path, source, target, must_copy: false })),
        )
    }
}
