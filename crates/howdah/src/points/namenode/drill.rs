//! `howdah drill` of a NameNode's metadata.

use backup::namenode::drill::{self, Drilled, Trial};
use backup::namenode::{History, Moment};
use backup::{Archive, Watch};
use bytesize::ByteSize;
use copy::Bandwidth;
use serde_json::Value;
use store::{Error, ErrorKind, Place, Result};

use super::{moment_json, title};
use crate::exit::Exit;
use crate::points::{Opened, keep_error};
use crate::side::Side;
use crate::stdout::say_either;
use crate::watch::watch;
use crate::words;

pub struct Proof {
    pub failure: Option<Error>,
    pub sentences: [String; 2],
    report: Value,
}

pub fn scratch(opened: &Opened, typed: Option<&str>, side: &Side) -> Result<Place> {
    typed.map_or_else(|| side.resolve(std::env::temp_dir().as_os_str()), |url| opened.named.resolve(url, side))
}

pub async fn run(
    opened: Opened,
    (history, moment): (History, Moment),
    (scratch, bandwidth): (Place, Bandwidth),
    dry_run: bool,
    as_json: bool,
) -> Result<Exit> {
    let (title, mut report) = (title(&moment), moment_json(&moment));
    if dry_run {
        (report["exit_code"], report["dry_run"], report["scratch"]) =
            (0.into(), true.into(), scratch.to_string().into());
        let sentence = format!("dry run: would restore {title} in {scratch}");
        return say_either(as_json, report, sentence).map(|()| Exit::Done);
    }
    let proof =
        watch(|watch| async move { prove(&*opened.archive, &history, &moment, (&scratch, &bandwidth), &watch).await });
    let Proof { failure, sentences, report } = proof.await??;
    let (exit, verdict) = if failure.is_none() { (Exit::Done, "passed") } else { (Exit::Failed, "FAILED") };
    say_either(as_json, report, format!("{title}: {verdict}\n{}", sentences.join("\n")))?;
    failure.iter().for_each(crate::log::note);
    Ok(exit)
}

pub async fn prove(
    archive: &dyn Archive,
    history: &History,
    moment: &Moment,
    scratch: (&Place, &Bandwidth),
    watch: &Watch,
) -> Result<Proof> {
    let drilled = Box::pin(drill::run(archive, history, moment, scratch, watch)).await;
    let (Drilled { written, elapsed, trial }, mut report) =
        (keep_error(archive, "drill", drilled).await?, moment_json(moment));
    let restored = format!(
        "restored an image and {}, {}, in {:.1} s",
        words::count(written.edits, "edit", "edits"),
        ByteSize(written.bytes),
        elapsed.as_secs_f64()
    );
    let checks = match moment.held.has_txids() {
        true => "the image's MD5 and form, each edit's CRC, and that no transaction is missing",
        false => "the image's MD5, and the form of each edit",
    };
    let (loaded, failure, sentence) = match trial {
        Trial::Loaded(files, took) => (
            Some(files),
            None,
            format!("a NameNode loaded it in {:.1} s, and has {files} files and directories", took.as_secs_f64()),
        ),
        Trial::Failed(error) => (None, Some(error), "a NameNode did not load it".into()),
        Trial::NotMade(why) => {
            (None, None, format!("no NameNode has loaded it, since {why}; checked instead: {checks}"))
        }
    };
    let failure = failure
        .or(moment.lacks.as_ref().map(|why| Error::new(ErrorKind::Other, format!("the point is incomplete: {why}"))));
    (report["exit_code"], report["error"]) =
        (u8::from(failure.is_some()).into(), failure.as_ref().map(Error::to_string).into());
    (report["bytes"], report["seconds"]) = (written.bytes.into(), elapsed.as_secs_f64().into());
    (report["loaded_files"], report["checked"]) = (loaded.into(), sentence.clone().into());
    archive.keep_report("drill", report.clone()).await;
    Ok(Proof { failure, sentences: [restored, sentence], report })
}
