//! Someone else's change to a followed mirror stops the job.

use testkit::{Aspect, FileSpec};

use super::{Followed, JOB, catch_up, data_of};
use crate::backups::ASPECTS;
use crate::spot::Spot;

const REFUSAL: &str = "someone else has changed it";

#[test]
fn a_mirror_that_was_put_to_use_after_a_crash_is_left_alone() {
    let job = Followed::new(&["old/appended", "old/deleted", "old/renamed", "old/opened"], "");
    let served = job.serve();
    job.source.clone().with(&["new/appended", "new/overwritten", "new/renamed", "new/untouched"]);
    catch_up(&served);
    served.kill();
    let (mirror, judge) = (&job.mirror, &job.mirror.judge);
    ["new/theirs", "new/overwritten"].iter().for_each(|name| mirror.write(name, FileSpec::new(10)));
    ["old/appended", "new/appended"].iter().for_each(|name| judge.append(&mirror.at(name), 10));
    ["old", "new"].map(|it| mirror.join(it)).iter().for_each(|it| judge.rename(&it.at("renamed"), &it.at("moved")));
    judge.delete(&mirror.at("old/deleted"));
    judge.set_mode(&mirror.at("old/opened"), 0o666);
    let theirs = data_of(mirror);

    job.source.clone().with(&["new/theirs", "old/appended", "later"]);
    let served = job.start();
    served.wait_for(JOB, |job| job["following"]["error"].as_str().is_some_and(|it| it.contains(REFUSAL)));
    served.stop().exits(0);
    let refused = job.howdah("backup", &[]).run();
    let shown = format!("{}{}", refused.exits(3).stdout, refused.stderr);
    for name in ["theirs", "overwritten", "old/appended", "new/appended", "old/moved", "new/moved", "deleted", "opened"]
    {
        assert!(shown.contains(name), "{name} is not in {shown}");
    }
    assert!(!shown.contains("untouched"), "{shown}");
    theirs.assert_same(&data_of(mirror), ASPECTS);
    assert!(job.back_up(&["--overwrite-target"])["saved"].is_string());
    super::stop(job.serve());
}

#[test]
fn a_change_while_it_runs_is_neither_overwritten_nor_forgotten() {
    let changes: [fn(&Spot); 4] = [
        |mirror| mirror.write("old", FileSpec::new(10)),
        |mirror| mirror.judge.append(&mirror.at("old"), 10),
        |mirror| mirror.judge.delete(&mirror.at("followed")),
        |mirror| mirror.judge.set_mode(&mirror.path, 0o777),
    ];
    let check = |change: fn(&Spot)| {
        let job = Followed::new(&["old"], "");
        let served = job.serve();
        job.source.write("followed", FileSpec::new(10));
        catch_up(&served);
        change(&job.mirror);
        let theirs = data_of(&job.mirror);
        if theirs["old"].length != crate::spot::SMALL || theirs[""].mode == 0o777 {
            job.source.write("old", FileSpec::new(20));
        }
        testkit::wait_until("it has stopped", || served.log().contains(REFUSAL));
        served.stop().exits(0);
        job.howdah("backup", &[]).run().exits(3).says(REFUSAL);
        theirs.assert_same(&data_of(&job.mirror), &[Aspect::Content, Aspect::Mode]);
    };
    std::thread::scope(|scope| changes.into_iter().for_each(|change| _ = scope.spawn(move || check(change))));
}
