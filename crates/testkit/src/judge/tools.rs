//! Hadoop's command-line tools, run inside the judge's JVM.

use serde::Deserialize;
use serde_json::json;

use super::Judge;

#[derive(Debug, Deserialize)]
pub struct ToolOutput {
    /// As a shell would see it, so Java's -1 is 255.
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

/// One record of the listings that DistCp's `-xtrack` writes.
#[derive(Debug, Deserialize)]
pub struct ListedFile {
    pub key: String,
    pub uri: String,
    pub length: u64,
    pub is_directory: bool,
    pub mode: u16,
    pub owner: String,
    pub group: String,
    pub modified: i64,
}

impl ToolOutput {
    /// Returns the standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert!(self.code == 0, "the tool exited with {}:\n{}{}", self.code, self.stdout, self.stderr);
        self.stdout
    }
}

impl Judge {
    /// `hadoop fs ARGS`.
    #[track_caller]
    pub fn shell(&self, args: &[&str]) -> ToolOutput {
        self.tool("org.apache.hadoop.fs.FsShell", args)
    }

    /// `hadoop distcp ARGS`, on YARN if the cluster has it.
    #[track_caller]
    pub fn distcp(&self, args: &[&str]) -> ToolOutput {
        self.tool("org.apache.hadoop.tools.DistCp", args)
    }

    /// Reads a listing with DistCp's own classes.
    #[track_caller]
    pub fn copy_listing(&self, path: &str) -> Vec<ListedFile> {
        self.call("copy_listing", json!({ "path": path }))
    }

    /// `hdfs dfsadmin ARGS`.
    #[track_caller]
    pub fn dfsadmin(&self, args: &[&str]) -> ToolOutput {
        self.tool("org.apache.hadoop.hdfs.tools.DFSAdmin", args)
    }

    /// Any class that implements Hadoop's `Tool` and has a constructor without arguments.
    #[track_caller]
    pub fn tool(&self, class: &str, args: &[&str]) -> ToolOutput {
        self.call("tool", json!({ "class": class, "args": args }))
    }
}
