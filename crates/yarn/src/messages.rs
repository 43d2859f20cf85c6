//! The fields of YARN's messages that howdah uses.

use hadoop::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum State {
    New = 1,
    NewSaving = 2,
    Submitted = 3,
    Accepted = 4,
    Running = 5,
    Finished = 6,
    Failed = 7,
    Killed = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum FinalStatus {
    Undefined = 0,
    Succeeded = 1,
    Failed = 2,
    Killed = 3,
}

messages! {
    Empty {}

    ApplicationId {
        1 number: i32 = (int32, required),
        2 cluster_time: i64 = (int64, required),
    }

    AttemptId {
        1 application: ApplicationId = (message, required),
        2 number: i32 = (int32, required),
    }

    ContainerId {
        2 attempt: AttemptId = (message, required),
        3 number: i64 = (int64, required),
    }

    NodeId {
        1 host: String = (string, required),
        2 port: i32 = (int32, required),
    }

    Resource {
        1 mib: i64 = (int64, required),
        2 cores: i32 = (int32, required),
    }

    Priority {
        1 priority: i32 = (int32, required),
    }

    /// The request of several calls, and the reply to `getNewApplication`.
    About {
        1 application: ApplicationId = (message, required),
    }

    Url {
        1 scheme: String = (string, required),
        2 host: Option<String> = (string, optional),
        3 port: i32 = (int32, required),
        4 path: String = (string, required),
    }

    LocalResource {
        1 url: Url = (message, required),
        2 size: i64 = (int64, required),
        3 modified: i64 = (int64, required),
        4 kind: i32 = (int32, required),
        5 visibility: i32 = (int32, required),
    }

    NamedResource {
        1 name: String = (string, required),
        2 resource: LocalResource = (message, required),
    }

    Variable {
        1 name: String = (string, required),
        2 value: String = (string, required),
    }

    LaunchContext {
        1 resources: Vec<NamedResource> = (message, repeated),
        2 tokens: Vec<u8> = (bytes, required),
        4 environment: Vec<Variable> = (message, repeated),
        5 command: Vec<String> = (string, repeated),
        8 tokens_configuration: Option<Vec<u8>> = (bytes, optional),
    }

    SubmissionContext {
        1 application: ApplicationId = (message, required),
        2 name: String = (string, required),
        3 queue: Option<String> = (string, optional),
        5 master: LaunchContext = (message, required),
        6 cancels_tokens: bool = (bool, required),
        8 most_attempts: i32 = (int32, required),
        9 resource: Resource = (message, required),
        10 kind: String = (string, required),
        13 failures_count_for: i64 = (int64, required),
    }

    SubmitRequest {
        1 context: SubmissionContext = (message, required),
    }

    Report {
        3 queue: String = (string),
        5 host: String = (string),
        6 port: i32 = (int32),
        8 state: i32 = (enumeration = "State"),
        10 diagnostics: String = (string),
        16 attempt: Option<AttemptId> = (message, optional),
        17 progress: f32 = (float),
        18 kind: String = (string),
    }

    ReportReply {
        1 report: Report = (message, required),
    }

    /// The reply to `forceKillApplication` and to `finishApplicationMaster`.
    Completion {
        1 is_complete: bool = (bool),
    }

    RegisterRequest {
        1 host: String = (string, required),
        2 port: i32 = (int32, required),
    }

    Ask {
        1 priority: Priority = (message, required),
        2 place: String = (string, required),
        3 resource: Resource = (message, required),
        4 count: i32 = (int32, required),
    }

    AllocateRequest {
        1 asks: Vec<Ask> = (message, repeated),
        2 releases: Vec<ContainerId> = (message, repeated),
        4 response_id: i32 = (int32, required),
        5 progress: f32 = (float, required),
    }

    Container {
        1 id: ContainerId = (message, required),
        2 node: NodeId = (message, required),
        6 token: Token = (message, required),
    }

    ContainerStatus {
        1 id: ContainerId = (message, required),
        3 diagnostics: String = (string),
        4 exit_status: i32 = (int32),
    }

    NodeToken {
        1 node: NodeId = (message, required),
        2 token: Token = (message, required),
    }

    AllocateReply {
        2 response_id: i32 = (int32),
        3 allocated: Vec<Container> = (message, repeated),
        4 completed: Vec<ContainerStatus> = (message, repeated),
        9 node_tokens: Vec<NodeToken> = (message, repeated),
        12 next_token: Option<Token> = (message, optional),
    }

    FinishRequest {
        1 diagnostics: String = (string, required),
        3 status: i32 = (enumeration = "FinalStatus", required),
    }

    Start {
        1 context: LaunchContext = (message, required),
        2 token: Token = (message, required),
    }

    StartRequest {
        1 starts: Vec<Start> = (message, repeated),
    }

    Exception {
        1 message: String = (string),
    }

    StartFailure {
        2 exception: Exception = (message, required),
    }

    StartReply {
        3 failures: Vec<StartFailure> = (message, repeated),
    }
}
