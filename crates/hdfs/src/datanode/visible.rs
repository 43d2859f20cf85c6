//! How much of a block that is being written can be read. Only its DataNodes know.

use hadoop::{Address, rpc};

use crate::messages::{LocatedBlock, Node, VisibleLengthReply, VisibleLengthRequest};
use crate::{Client, Error, Result};

const DATANODE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
    version: 1,
    principal_key: "dfs.datanode.kerberos.principal",
};

pub(crate) async fn visible_length(client: &Client, located: &LocatedBlock) -> Result<u64> {
    let mut nodes: Vec<_> = located.nodes.iter().collect();
    nodes.sort_by_key(|node| client.0.suspects.contains(node));
    let mut failures = Vec::new();
    for node in nodes {
        match ask(client, node, located).await {
            Ok(length) => return Ok(length),
            Err(error) => failures.push(error),
        }
    }
    // Its writer has been given the block, and has not begun it.
    let unbegun = |error: &Error| error.is("ReplicaNotFoundException");
    if located.block.length == 0 && !failures.is_empty() && failures.iter().all(unbegun) {
        return Ok(0);
    }
    let cause = failures.last().map_or("none is known to have it".into(), Error::to_string);
    Err(Error::DataNodes(format!("no DataNode tells the length of the open block {} ({cause})", located.block)))
}

async fn ask(client: &Client, node: &Node, located: &LocatedBlock) -> Result<u64> {
    let shared = &client.0;
    let address = Address { host: client.host_of(node).into(), port: node.id.rpc_port as u16 };
    let token = located.token.clone();
    let datanode =
        rpc::Client::with_token(DATANODE, vec![address], &shared.identity, token, &shared.dialer, &shared.config)?;
    let (datanode, request) = (datanode.without_retries(), VisibleLengthRequest { block: located.block.clone() });
    let call = datanode.call::<_, VisibleLengthReply>("getReplicaVisibleLength", &request);
    let silent = |_| Error::DataNodes(format!("{node} is silent"));
    let reply = tokio::time::timeout(shared.settings.socket_timeout, call).await.map_err(silent)??;
    // A replica that was being written when its DataNode restarted has the length -1.
    u64::try_from(reply.length).map_err(|_| Error::DataNodes(format!("the replica on {node} awaits recovery")))
}
