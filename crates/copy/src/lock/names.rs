//! What a run's directory is called.

use store::{Name, Place};

use crate::job::Job;

const RUN_DIRECTORY: &str = ".howdah-run";

/// Whether a name is that of some run's lock and staging.
pub fn is_run_directory(name: &Name) -> bool {
    match name.as_bytes().strip_prefix(RUN_DIRECTORY.as_bytes()) {
        Some([]) => true,
        Some([b'-', hash @ ..]) => hash.len() == 8 && hash.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    }
}

pub(crate) fn run_directory(job: &Job, directory: &Place) -> Place {
    match job.options.run_name {
        Some(name) => numbered_run_directory(directory, name),
        None if job.options.shares_target => private_run_directory(directory),
        None => directory.child(&Name::own(RUN_DIRECTORY)),
    }
}

/// One that no other run asks for.
pub(crate) fn private_run_directory(directory: &Place) -> Place {
    numbered_run_directory(directory, uuid::Uuid::new_v4().as_fields().0)
}

fn numbered_run_directory(directory: &Place, number: u32) -> Place {
    directory.child(&Name::own(format_args!("{RUN_DIRECTORY}-{number:08x}")))
}

/// Runs that each copy one file into the same directory do not get in each other's way.
pub(crate) fn run_directory_for_file(directory: &Place, file: &Name) -> Place {
    numbered_run_directory(directory, crc_fast::crc32_iscsi(file.as_bytes()))
}
