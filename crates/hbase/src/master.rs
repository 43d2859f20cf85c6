//! Describing, creating and dropping tables.

use std::time::Duration;

use hadoop::Backoff;
use prost::Message;

use crate::messages::{
    ChangeRequest, CreateTableRequest, DescribeRequest, Number, ProcedureResult, TableSchemas, Word,
};
use crate::{Client, Error, Result, Schema, TableName};

const RUNNING: i32 = 1;
const FINISHED: i32 = 2;
const LONGEST_PROCEDURE: Duration = Duration::from_mins(30);

/// With the same two numbers, the master takes a repeated call for the first.
pub(crate) fn nonce() -> u64 {
    fastrand::u64(1..)
}

impl Client {
    pub async fn schema(&self, table: &TableName) -> Result<Option<Schema>> {
        let request = DescribeRequest { names: vec![table.message()], regex: None };
        let TableSchemas { schemas } = self.call_master("GetTableDescriptors", &request).await?;
        Ok(schemas.into_iter().next().map(Schema::of_message))
    }

    /// Those that this user may see, and whose whole names match a Java regular expression.
    pub async fn tables(&self, regex: &str) -> Result<Vec<(TableName, Schema)>> {
        let request = DescribeRequest { names: Vec::new(), regex: Some(regex.into()) };
        let TableSchemas { schemas } = self.call_master("GetTableDescriptors", &request).await?;
        let named = schemas.into_iter().map(|schema| {
            let name = schema.name.clone();
            (TableName { namespace: name.namespace, qualifier: name.qualifier }, Schema::of_message(schema))
        });
        Ok(named.collect())
    }

    /// Also creates its namespace, if that is missing.
    pub async fn create_table(&self, table: &TableName, schema: &Schema, splits: &[Vec<u8>]) -> Result<()> {
        let request = || {
            let (schema, splits) = (schema.message(table), splits.to_vec());
            CreateTableRequest { schema, splits, nonce_group: nonce(), nonce: nonce() }
        };
        match self.run_procedure("CreateTable", &request()).await {
            Err(error) if error.is("NamespaceNotFoundException") => {
                self.change("CreateNamespace", &Word { word: table.namespace.clone() }).await?;
                self.run_procedure("CreateTable", &request()).await
            }
            outcome => outcome,
        }
    }

    pub async fn drop_table(&self, table: &TableName) -> Result<()> {
        match self.change("DisableTable", &table.message()).await {
            Err(error) if !error.is("TableNotEnabledException") => Err(error),
            _ => self.change("DeleteTable", &table.message()).await,
        }
    }

    pub(crate) async fn change(&self, method: &str, subject: &impl Message) -> Result<()> {
        let request = ChangeRequest { subject: subject.encode_to_vec(), nonce_group: nonce(), nonce: nonce() };
        self.run_procedure(method, &request).await
    }

    /// For a call that answers with a procedure's id. Returns when that has ended.
    pub async fn run_procedure(&self, method: &str, request: &impl Message) -> Result<()> {
        let id: Number = self.call_master(method, request).await?;
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(50), LONGEST_PROCEDURE);
        loop {
            match self.call_master("getProcedureResult", &id).await? {
                ProcedureResult { failure: Some(it), .. } => {
                    return Err(Error::thrown(&it.exception.class, &it.exception.trace, true));
                }
                ProcedureResult { state: FINISHED, .. } => return Ok(()),
                ProcedureResult { state: RUNNING, .. } if backoff.wait().await => {}
                _ => return Err(Error::Unavailable(format!("the master has not finished {method}"))),
            }
        }
    }
}
