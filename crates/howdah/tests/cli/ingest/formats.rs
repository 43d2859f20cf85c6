//! The files that events become: their paths, when they roll, and their formats.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use testkit::Sending;

use super::{FLUME, Yard, files_under, numbered, numbers_in};
use crate::clusters::NEAR;

const TIME: &str = "1798792689250";

#[test]
fn every_format_is_read_back_by_another_program() {
    for format in ["text", "json", "avro", "sequence"] {
        for compression in ["none", "gzip", "zstd"] {
            let yard = Yard::new();
            let ingest =
                yard.start([yard.url("a"), yard.url("b")], &["--format", format, "--compression", compression]);
            let headers = [("timestamp", TIME.into()), ("note", "é \"\n".into())].into();
            FLUME.send_all(ingest.address("avro"), 0..1500, &Sending { headers, ..Sending::default() });
            ingest.stop().exits(0);

            let ([file], [other]) = (&files_under(&yard.path("a"))[..], &files_under(&yard.path("b"))[..]) else {
                panic!()
            };
            assert!(file.file_name() == other.file_name() && fs::read(file).unwrap() == fs::read(other).unwrap());
            let bodies = bodies(format, compression, file);
            assert!(bodies.iter().all(|body| body.len() == 200), "{format} {compression}");
            assert_eq!(numbers_in(bodies), Vec::from_iter(0..1500), "{format} {compression}");
        }
    }
}

fn bodies(format: &str, compression: &str, file: &std::path::Path) -> Vec<String> {
    let of_event = |event: Value| {
        assert_eq!(event["headers"], json!({ "timestamp": TIME, "note": "é \"\n" }));
        event["body"].as_str().unwrap().to_owned()
    };
    // Java's codec for Zstandard needs a library that Maven does not have.
    let text = || match compression {
        "zstd" => String::from_utf8(zstd::decode_all(fs::File::open(file).unwrap()).unwrap()).unwrap(),
        _ => NEAR.judge().shell(&["-text", &format!("file://{}", file.display())]).assert_success(),
    };
    match (format, compression) {
        ("text", _) => text().lines().map(String::from).collect(),
        ("json", _) => text().lines().map(|line| of_event(serde_json::from_str(line).unwrap())).collect(),
        ("avro", _) => FLUME.read_avro(file).into_iter().map(of_event).collect(),
        (_, "zstd") => {
            let (bytes, mut bodies) = (fs::read(file).unwrap(), Vec::new());
            let reader = hadoop::sequence_file::Reader::new(&bytes[..], |class| {
                assert_eq!(class, "org.apache.hadoop.io.compress.ZStandardCodec");
                Ok(|bytes| zstd::decode_all(bytes))
            });
            let take = |value: Vec<u8>| {
                bodies.push(String::from_utf8(value[4..].into()).unwrap());
                Ok(())
            };
            reader.unwrap().for_each_value(take).unwrap();
            bodies
        }
        _ => {
            let letter = |digits| char::from(u8::from_str_radix(digits, 16).unwrap());
            let text = text();
            text.lines().map(|line| line.strip_prefix(TIME).unwrap().split_whitespace().map(letter).collect()).collect()
        }
    }
}

#[test]
fn files_roll_at_exactly_their_count_and_size_whatever_the_batches_are() {
    for (options, lengths) in [(["--roll-count", "10"], [10, 10, 8]), (["--roll-size", "1250"], [12, 12, 4])] {
        let yard = Yard::new();
        let ingest = yard.start([yard.url("to")], &[&options[..], &["--roll-interval", "0"]].concat());
        (0..4).for_each(|batch| assert_eq!(ingest.post(&numbered(batch * 7..batch * 7 + 7)), 200));
        ingest.wait_for("the full files are there", |it| {
            it["accepted"] == 28 && it["destinations"][0]["events"] == lengths[2]
        });
        ingest.stop().exits(0);
        assert_eq!(Vec::from_iter(yard.texts("to").values().map(|text| text.lines().count())), lengths);
        assert!(yard.lines("to").is_sorted());
    }
}

#[test]
fn a_header_chooses_a_path_inside_the_destination_and_within_bounds() {
    let yard = Yard::new();
    let options =
        ["--zone", "Asia/Tokyo", "--round", "10min", "--prefix", "%{app}", "--suffix", ".log", "--max-paths", "4"];
    let ingest = yard.start([yard.url("to/%{host}/%Y-%m-%d/%H%M")], &options);
    let event =
        |host: &str, time: &str| json!({ "headers": { "host": host, "timestamp": time, "app": "web" }, "body": host });
    let mut events = vec![event("a", TIME), event("../../out", TIME), event("..", TIME), event("late", "soon")];
    events.extend((0..300).map(|number| event(&number.to_string(), &(1 + number * 86_400_000_u64).to_string())));
    assert_eq!(ingest.post(&events.into()), 200);
    ingest.wait_for("the overflow is counted", |status| status["diverted"] == 300);
    ingest.stop().exits(0).says("raise max-paths");

    let (texts, year) = (yard.texts("to"), jiff::Timestamp::now().strftime("%Y").to_string());
    let stems =
        BTreeSet::from_iter(texts.keys().map(|name| name.strip_suffix(".log").unwrap().rsplit_once('.').unwrap().0));
    let (timed, others): (Vec<_>, Vec<_>) =
        stems.iter().copied().partition(|stem| stem.ends_with("/2027-01-01/1730/web"));
    assert_eq!(Vec::from_iter(timed.iter().map(|it| it.split('/').next().unwrap())), ["%2E.%2F..%2Fout", "%2E.", "a"]);
    assert!(
        others.len() == 2
            && others[0].starts_with(&format!("late/{}", &year[..3]))
            && others[1].starts_with("overflow/2"),
        "{others:?}"
    );
    assert_eq!(yard.lines("to").len(), 304);
}

#[test]
fn nor_do_times_make_directories_without_bound() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("to/%Y")], &["--max-paths", "3", "--roll-count", "1"]);
    let events = (0..20_u64).map(|year| json!({ "headers": { "timestamp": 1_000_000_000 + year * 31_557_600_000 } }));
    assert_eq!(ingest.post(&events.collect()), 200);
    ingest.stop().exits(0);
    assert_eq!((fs::read_dir(yard.path("to")).unwrap().count(), yard.lines("to").len()), (4, 20));
}

#[test]
fn a_file_in_the_way_of_a_directory_stops_nothing() {
    let yard = Yard::new();
    super::put(&yard.path("to/taken"), "someone's\n");
    let ingest = yard.start([yard.url("to/%{host}")], &[]);
    assert_eq!(ingest.post(&json!([{ "headers": { "host": "taken" }, "body": "event" }])), 200);
    ingest.stop().exits(0);
    let texts = Vec::from_iter(yard.texts("to"));
    assert!(
        texts[0].1 == "someone's\n" && texts[1].0.starts_with("taken-1/events.") && texts[1].1 == "event\n",
        "{texts:?}"
    );
}
