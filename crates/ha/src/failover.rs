//! Handing over to a standby on request: through its controller, or where there are none by the NameNodes' own calls.

use futures_util::future::join_all;
use ha_rules::election::Role;
use hadoop::{Identity, rpc};
use serde::Serialize;
use store::{Error, ErrorKind, Result};

use crate::fencing::Fencer;
use crate::nameservice::Member;
use crate::remote::{By, Failure, Limits, PATIENCE, Remote, Report};
use crate::{Nameservice, failed, invalid, refused};

#[derive(Serialize)]
pub struct Handover {
    /// Nothing if no NameNode that answers was active.
    pub from: Option<String>,
    pub to: String,
    pub by_controllers: bool,
    /// Those that did not step down, or in a dry run do not answer.
    pub fenced: Vec<String>,
}

struct Seen<'a> {
    member: &'a Member,
    namenode: Remote,
    report: Result<Report, Failure>,
}

impl Seen<'_> {
    fn role(&self) -> Option<Role> {
        self.report.as_ref().ok().map(|report| report.role)
    }

    async fn check_fitness(&self) -> Result<(), String> {
        let report = match &self.report {
            Ok(_) => self.namenode.examine(PATIENCE).await.map_err(|cause| cause.to_string()),
            Err(cause) => Err(cause.to_string()),
        };
        let cause = match report {
            Ok(Report { role: Role::Standby, unready: None }) => return Ok(()),
            Ok(Report { role: Role::Standby, unready: Some(cause) }) | Err(cause) => cause,
            Ok(Report { role, .. }) => format!("it is {role:?}").to_lowercase(),
        };
        Err(format!("{} is not fit to take over: {cause}", self.member.id))
    }
}

/// Without `to`, the first standby that is fit takes over.
pub async fn hand_over(
    nameservice: &Nameservice,
    identity: &Identity,
    to: Option<&str>,
    is_dry: bool,
) -> Result<Handover> {
    let all = look(nameservice, identity).await?;
    let active = all.iter().find(|it| it.role() == Some(Role::Active));
    let from = active.map(|it| it.member.id.clone());
    let mut handover = Handover {
        to: to.unwrap_or_default().into(),
        from,
        by_controllers: nameservice.is_automatic,
        fenced: Vec::new(),
    };
    if let Some(second) = all.iter().filter(|it| it.role() == Some(Role::Active)).nth(1) {
        let (first, second) = (handover.from.unwrap_or_default(), &second.member.id);
        return Err(refused(format_args!("both {first} and {second} are active; stop one of them")));
    } else if to.is_some() && handover.from.as_deref() == to {
        return Ok(handover);
    }
    let successor = choose(&all, to).await?;
    handover.to = successor.member.id.clone();
    nameservice.check_shared_edits(identity, By::User).await.map_err(refused)?;
    let limits = Limits::read(nameservice.config())?;
    if nameservice.is_automatic {
        for seen in [Some(successor), active] {
            let unelected = || refused("no NameNode is active, and the controllers must choose one; see their logs");
            let member = seen.ok_or_else(unelected)?.member;
            if let Some(state @ ("down" | "out")) = nameservice.controller_of(member).await {
                return Err(refused(format_args!(
                    "the controller of {} is {state}; start it, or see its log",
                    member.id
                )));
            }
        }
        if !is_dry {
            ask_controller(successor.member, identity, limits).await?;
            // A controller that holds the lock says yes, whatever has become of its NameNode.
            if !successor.namenode.report(limits.health).await.is_ok_and(|it| it.role == Role::Active) {
                return Err(failed(format_args!(
                    "{} is not active, though its controller says so; see their logs",
                    handover.to
                )));
            }
        }
        return Ok(handover);
    }
    // On a standby this changes nothing. It shows that such requests are taken, before anything is fenced for them.
    if !is_dry {
        successor.namenode.demote(By::User, limits.step_down).await.map_err(|cause| untouched(successor, cause))?;
    }
    // Where none is seen to be active, any that is silent may be.
    for other in all.iter().filter(|it| it.role().map_or(active.is_none(), |role| role == Role::Active)) {
        let is_asked = other.report.is_ok() && !is_dry;
        let failure = if is_asked { other.namenode.demote(By::User, limits.step_down).await.err() } else { None };
        match failure {
            Some(cause) if cause.is_denied() => return Err(untouched(other, cause)),
            None if other.report.is_ok() => continue,
            _ => fence(other.member, nameservice, is_dry).await?,
        }
        handover.fenced.push(other.member.id.clone());
    }
    if !is_dry {
        promote(successor, active.filter(|_| handover.fenced.is_empty()), limits).await?;
    }
    Ok(handover)
}

fn untouched(refuser: &Seen, cause: Failure) -> Error {
    refused(format_args!("{} takes no change of state: {cause}; nothing was changed", refuser.member.id))
}

async fn look<'a>(nameservice: &'a Nameservice, identity: &Identity) -> Result<Vec<Seen<'a>>> {
    let see = async |member| {
        let namenode = Remote::namenode(member, identity)?;
        Ok(Seen { member, report: namenode.report(PATIENCE).await, namenode })
    };
    let all = join_all(nameservice.members.iter().map(see)).await.into_iter().collect::<Result<Vec<_>>>()?;
    // A NameNode that turns this user away is no reason to fence it.
    let refusal = all.iter().find(|it| matches!(it.report, Err(Failure::Rpc(rpc::Error::Login { .. }))));
    match refusal.or(all.first().filter(|_| all.iter().all(|it| it.report.is_err()))).map(|it| &it.report) {
        Some(Err(cause)) => Err(Error::new(ErrorKind::Unreachable, cause)),
        _ => Ok(all),
    }
}

async fn choose<'a>(all: &'a [Seen<'a>], to: Option<&str>) -> Result<&'a Seen<'a>> {
    let mut causes = Vec::new();
    for candidate in all.iter().filter(|it| to.map_or(it.role() != Some(Role::Active), |id| id == it.member.id)) {
        match candidate.check_fitness().await {
            Ok(()) => return Ok(candidate),
            Err(cause) => causes.push(cause),
        }
    }
    let ids = Vec::from_iter(all.iter().map(|it| &*it.member.id)).join(", ");
    Err(match to {
        Some(id) if causes.is_empty() => invalid(format_args!("there is no NameNode {id}; choose one of {ids}")),
        _ => refused(format_args!("{}; nothing was changed", causes.join("; "))),
    })
}

async fn ask_controller(successor: &Member, identity: &Identity, limits: Limits) -> Result<()> {
    let limit = limits.promotion + 6 * limits.step_down;
    let outcome = Remote::controller(successor, identity)?.call("gracefulFailover", &(), limit).await;
    outcome.map_err(|cause| {
        let kind = if cause.is_an_answer() { ErrorKind::Other } else { ErrorKind::Unreachable };
        Error::new(kind, cause).at(format_args!("the failover controller of {}", successor.id))
    })
}

async fn fence(target: &Member, nameservice: &Nameservice, is_dry: bool) -> Result<()> {
    let fencer = Fencer::of(target)?;
    for method in 0..fencer.methods.len() {
        match if is_dry { Ok(()) } else { fencer.try_method(method, target, &nameservice.name).await } {
            Ok(()) => return Ok(()),
            Err(cause) => tracing::warn!("{cause}"),
        }
    }
    let cause = "has not stepped down and cannot be fenced, so no NameNode is promoted; stop it, and run this again";
    Err(refused(format_args!("{} {cause}", target.id)))
}

/// The predecessor returns only if the successor is known not to be active.
async fn promote(successor: &Seen<'_>, predecessor: Option<&Seen<'_>>, limits: Limits) -> Result<()> {
    let Err(cause) = successor.namenode.promote(By::User, limits.promotion).await else { return Ok(()) };
    let mut state = "see `howdah ha status`".to_owned();
    if let Some(predecessor) = predecessor.filter(|_| cause.is_an_answer())
        && successor.namenode.demote(By::User, limits.step_down).await.is_ok()
        && predecessor.namenode.promote(By::User, limits.promotion).await.is_ok()
    {
        state = format!("{} is active again", predecessor.member.id);
    }
    Err(failed(format_args!("{} has not become active: {cause}; {state}", successor.member.id)))
}
