//! Listings as people save them.

use futures_util::FutureExt;
use jiff::tz::{Disambiguation, TimeZone};

use super::*;

const CLEAN: &str = "\
drwxr-xr-t   - ann staff          0 2020-01-02 03:04 /data/d
-rw-r-----+  3 ann domain users 100 2020-01-02 03:05 /data/d/a  b 2021-01-01 00:00 c
drwx------   - bob staff          0 2020-01-02 03:06 /data/hollow
-rw-r--r--  12 bob staff 5000000000 2020-01-02 03:07 /data/é
";
const ENTRIES: [&str; 4] = [
    "d 1755 ann:staff 0 4",
    "d/a  b 2021-01-01 00:00 c 640 ann:domain users 100 5",
    "hollow 700 bob:staff 0 6",
    "é 644 bob:staff 5000000000 7",
];

/// Each entry, or for a directory that cannot be listed, the cause.
fn entries(text: impl AsRef<[u8]>, top: Option<&str>) -> Result<Vec<String>> {
    let clock = Clock { zone: TimeZone::UTC, repeated_hour: Disambiguation::Earlier };
    let top = SavedListing::read(text.as_ref(), "listing:f", top.map(str::as_bytes), &clock)?.place;
    let (mut lines, mut pending) = (Vec::new(), vec![Path::default()]);
    while let Some(directory) = pending.pop() {
        let mut listing = top.join(&directory).list(Detail::Brief);
        while let Some((name, entry)) = listing.next().now_or_never().unwrap()? {
            let (path, minute) = (directory.child(&name), entry.modified.in_units(60 * Time::SECOND) % 60);
            lines.push(format!("{path} {:o} {}:{} {} {minute}", entry.mode, entry.owner, entry.group, entry.size));
            pending.extend(entry.is_directory().then_some(path));
        }
    }
    lines.sort();
    Ok(lines)
}

#[test]
fn a_listing_as_people_save_it_reads_like_a_clean_one() {
    let log =
        "20/01/02 03:04:05 WARN util.NativeCodeLoader: Unable to load\njava.io.IOException: x\n\tat a.B(B.java:1)\n";
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}\r\n\r\n", CLEAN.replace('\n', "\r\n")),
        format!("Friday's\n----------------\nlsr: DEPRECATED: Please use 'ls -R' instead.\nFound 3 items\n{CLEAN}"),
        format!("$ hdfs dfs -ls -R /data\n{}", CLEAN.replace('\n', &format!("\n{log}"))),
        format!("{CLEAN}\u{feff}{}", CLEAN.replace(" /data", " hdfs://nn:8020/data")),
        CLEAN.replace(" /data/", " "),
        CLEAN.replace(" /data", " ../data"),
        CLEAN.replace(" /data", " file:/a/b"),
        CLEAN.replace(" /data", " "),
        CLEAN.replace("staff ", "staff Replicated ").replace("users ", "users RS-6-3-1024k "),
        CLEAN.lines().rev().map(|line| format!("  {line}\n")).collect(),
    ];
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in texts.iter().map(String::as_bytes).chain([&utf16[..]]) {
        assert_eq!(entries(text, None).unwrap(), ENTRIES, "{}", text.escape_ascii());
    }
}

#[test]
fn what_is_incomplete_or_unclear_says_why() {
    let without = |part| CLEAN.split_inclusive('\n').filter(|line| !line.contains(part)).collect::<String>();
    let denied =
        |inode| format!("ls: Permission denied: user=x, access=READ_EXECUTE, inode=\"{inode}\":bob:staff:drwx\n");
    for (text, words) in [
        (CLEAN.replace("5000000000", "4.7 G"), "line 4: its size is rounded"),
        (CLEAN[..CLEAN.len() - 14].to_owned(), "line 4: this entry is cut short"),
        (CLEAN[5..].to_owned(), "line 1: "),
        (CLEAN.replace("/data/hollow", "/data/new\nline"), "line 4: \"line\" is neither"),
        (CLEAN.replace('\n', " \n"), "padding"),
        (format!("{CLEAN}ls: Call From a to b failed\n"), "line 5: the listing is incomplete"),
        (format!("{CLEAN}Exception in thread \"main\" java.lang.OutOfMemoryError\n"), "is incomplete"),
        (denied("/data/hollow") + CLEAN, "listing:f#/data/hollow: the listing is incomplete"),
        (format!("{CLEAN}lsr: could not get get listing for 'hdfs://a:1/data/d' : inode=\"d\":\n"), "f#/data/d: the"),
        (denied("/elsewhere") + CLEAN, "listing:f: the listing is incomplete"),
        (format!("Found 3 items\n{}", without("/data/d/")), "list again with -R"),
        (without("drwx"), "as in listing:f#/data"),
        (format!("{CLEAN}{}", CLEAN.replace("/data", "/other")), "top is unclear"),
        (format!("{CLEAN}{}", CLEAN.replace(" 100 ", " 101 ")), "twice"),
        (CLEAN.replace("drwxr-xr-t", "-rwxr-xr-t"), "twice"),
        (
            CLEAN.replace(" /data/h", " hdfs://a/data/h").replace(" /data/é", " hdfs://b/data/é"),
            "save each listing apart",
        ),
        (CLEAN.replace("/hollow", "/../hollow"), "`..`"),
        (String::new(), "no entries"),
        ("/data/a\n/data/b\n".to_owned(), "no line in it is an entry"),
    ] {
        let error = entries(&text, None).expect_err(&text).to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_top_can_be_chosen() {
    let joined = format!("{}{CLEAN}", CLEAN.replace("/data", "/other"));
    for top in ["/data", "/data/", "hdfs://nn/data"] {
        assert_eq!(entries(&joined, Some(top)).unwrap(), ENTRIES);
    }
    assert!(entries("", Some("/data")).unwrap().is_empty() && entries(CLEAN, Some("/data/hollow")).unwrap().is_empty());
    assert!(entries(CLEAN, Some("/dat")).unwrap_err().cause.contains("all of it is under listing:f#/data"));
}
