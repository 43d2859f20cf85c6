//! The one suite that every store passes, as a source and as a target, with an HDFS cluster on the other side.
//!
//! A store joins with a file that describes it as a [`Subject`] and calls [`conformance!`]; see `local.rs`.

mod changes;
mod clouds;
mod contents;
mod hdfs;
mod judged;
mod local;
mod runs;
mod site;
mod subject;
mod views;
mod web;

pub use site::Site;
#[allow(unused_imports, reason = "each store takes what it needs")]
pub use subject::{Attributes, Holds, NewFile, Seen, Subject, Witness};

use crate::distcp::stores as distcp;

/// Makes the tests for the `static` that holds a [`Subject`]. With `read_only` first, it is tested only as a source.
/// With `variant`, it is another way to a store that has the whole suite, and most of its tests wait for `--full`.
macro_rules! conformance {
    (read_only $subject:ident) => {
        $crate::conformance::conformance!(@source $subject, cfg(test));
    };
    (variant $subject:ident) => {
        $crate::conformance::conformance!(@all $subject, ignore = "another store runs the same code");
    };
    ($subject:ident) => {
        $crate::conformance::conformance!(@all $subject, cfg(test));
    };
    (@source $subject:ident, $most:meta) => {
        mod as_source {
            $crate::conformance::conformance!(@both from_subject, $subject, $most);
        }
    };
    (@all $subject:ident, $most:meta) => {
        $crate::conformance::conformance!(@source $subject, $most);
        mod as_target {
            $crate::conformance::conformance!(@both to_subject, $subject, $most);
            $crate::conformance::conformance!(@tests to_subject, $subject:
                #[$most] contents::a_name_that_the_target_cannot_hold_is_reported,
                #[$most] runs::a_second_run_is_refused_and_a_killed_one_is_resumed,
                #[ignore = "moves a large file slowly"] runs::the_parts_of_a_killed_run_are_cleared,
            );
        }
    };
    (@both $way:ident, $subject:ident, $most:meta) => {
        $crate::conformance::conformance!(@tests $way, $subject:
            contents::bytes_and_attributes_arrive_and_a_second_run_moves_nothing,
            contents::odd_names_arrive_and_are_matched_again,
            #[$most] contents::a_single_file_is_copied,
            contents::a_file_of_several_parts_arrives_whole,
            #[ignore = "writes many files"] contents::a_directory_of_several_pages_is_listed_whole,
            #[$most] changes::changed_bytes_are_seen_even_at_an_equal_size,
            #[$most] changes::changed_attributes_move_no_bytes,
            #[$most] changes::deletes_and_changes_of_kind_wait_for_the_option,
            #[$most] changes::a_missing_source_changes_nothing,
            #[$most] views::a_dry_run_diff_and_ls_tell_what_is_there,
            #[$most] distcp::distcp_copies_and_then_updates_and_deletes,
            #[$most] distcp::distcp_commits_at_once_and_writes_its_log,
        );
    };
    (@tests $way:ident, $subject:ident: $($(#[$attribute:meta])* $module:ident::$case:ident,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $case() {
            let (source, target) = $crate::conformance::site::$way(&super::$subject);
            $crate::conformance::$module::$case(&source, &target);
        }
    )*};
}
pub(crate) use conformance;
