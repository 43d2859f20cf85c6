//! Opens a connection to a DataNode's data transfer port.

use std::io;

use super::Fault;
use super::connection::Connection;
use crate::Client;
use crate::messages::{Node, Token};

impl Client {
    pub(super) async fn connect(&self, node: &Node, _token: &Token) -> Result<Connection, Fault> {
        let port = u16::try_from(node.id.transfer_port).map_err(io::Error::other)?;
        let (reader, writer) = self.0.dialer.connect(self.host_of(node), port).await?.into_split();
        Ok(Connection::new(Box::new(reader), Box::new(writer), self.0.settings.socket_timeout))
    }

    pub(super) fn host_of<'a>(&self, node: &'a Node) -> &'a str {
        if self.0.settings.use_datanode_hostname { &node.id.host } else { &node.id.ip }
    }
}
