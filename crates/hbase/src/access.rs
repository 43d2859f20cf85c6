//! Whether a scan would show this user all of a table. HBase leaves out what they may not read, and does not say so.

use crate::messages::{
    Capabilities, CoprocessorCall, CoprocessorRequest, Nothing, Permission, PermissionCheck, TablePermission,
};
use crate::{Result, Schema, Service, Table, unescape};

const AUTHORIZATION: i32 = 2;
const CELL_VISIBILITY: i32 = 4;
const ON_A_TABLE: i32 = 3;
const READ: i32 = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sight {
    Whole,
    /// Cells can have visibility labels, and only a superuser sees them all.
    ByLabels,
    /// The user may not read all of this family.
    Lacks(String),
}

impl Table {
    pub async fn sight(&self, schema: &Schema) -> Result<Sight> {
        let Capabilities { capabilities } = self.client.call_master("getSecurityCapabilities", &Nothing {}).await?;
        for family in schema.families.keys().filter(|_| capabilities.contains(&AUTHORIZATION)) {
            match self.client.persist(|| self.check_reading(family)).await {
                Err(error) if error.is("AccessDeniedException") => return Ok(Sight::Lacks(family.clone())),
                // The master alone checks rights.
                Err(error) if error.is("UnknownProtocolException") => break,
                checked => checked?,
            }
        }
        Ok(if capabilities.contains(&CELL_VISIBILITY) { Sight::ByLabels } else { Sight::Whole })
    }

    async fn check_reading(&self, family: &str) -> Result<()> {
        let regions = self.regions().await?;
        let on_table = TablePermission { table: self.name.message(), family: unescape(family), action: READ };
        let call = CoprocessorCall {
            row: Vec::new(),
            service: "AccessControlService".into(),
            method: "CheckPermissions".into(),
            request: PermissionCheck { permission: Permission { kind: ON_A_TABLE, on_table } },
        };
        let request = CoprocessorRequest { region: regions[0].specifier(), call };
        let checked =
            async { self.client.call((regions[0].server()?, Service::Client), "ExecService", &request, &[]).await };
        match checked.await {
            Ok((Nothing {}, _)) => Ok(()),
            Err(error) => Err(self.doubting(&regions, error).await),
        }
    }
}
