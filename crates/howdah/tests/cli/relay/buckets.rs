//! An object store through a relay. HTTP has a SOCKS client of its own.

use testkit::{Bucket, FileSpec};

use super::{CREDENTIAL, Relay, relay};
use crate::clouds::{MINIO, Prefix};
use crate::spot::Spot;

#[test]
fn a_bucket_is_reached_through_the_relay_and_its_refusals_are_explained() {
    const LENGTH: u64 = 1 << 20;
    let (source, prefix, back) = (Spot::local(), Prefix::new(&*MINIO), Spot::local());
    source.write("file", FileSpec::new(LENGTH));
    let (open, narrow) = (Relay::start(relay("127.0.0.1").env([CREDENTIAL])), Relay::start(relay("127.0.0.3")));
    // A proxy's exceptions must not lead around a relay.
    prefix.copy_from(&source).args(open.via("--via")).env([CREDENTIAL, ("NO_PROXY", "*")]).run().exits(0);
    prefix.copy_to(&back).args(open.via("--via")).env([CREDENTIAL]).run().exits(0);
    back.assert_has_bytes_of(&source);
    let mut values = MINIO.env().into_iter().map(|(_, value)| value);
    let server = values.find_map(|value| Some(value.split_once("://")?.1.to_owned())).expect("it has an endpoint");
    open.assert_carried(server, 2 * LENGTH);

    let cases = [
        (&narrow, CREDENTIAL.1, "the relay may not forward there"),
        (&open, "", "the relay asks for a credential"),
        (&open, "ann:wrong", "the relay does not take this credential"),
    ];
    let start =
        |relay: &Relay, given| prefix.copy_to(&back).args(relay.via("--via")).env([(CREDENTIAL.0, given)]).start();
    for (run, words) in cases.map(|(relay, given, words)| (start(relay, given), words)) {
        run.wait().exits(4).says(words);
    }
}
