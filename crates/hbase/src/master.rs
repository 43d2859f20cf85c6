//! Describing, creating, changing and dropping tables.

use std::time::Duration;

use hadoop::Backoff;
use prost::Message;

use crate::messages::{
    ChangeRequest, CreateTableRequest, DescribeRequest, ModifyRequest, Nothing, Number, ProcedureResult, TableSchemas,
    Word,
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
        Ok(schemas.into_iter().map(|it| (TableName::of_message(&it.name), Schema::of_message(it))).collect())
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

    pub async fn create_namespace_if_missing(&self, name: &str) -> Result<()> {
        let namespace = Word { word: name.into() };
        match self.call_master::<Nothing>("GetNamespaceDescriptor", &namespace).await {
            Err(error) if error.is("NamespaceNotFoundException") => self.change("CreateNamespace", &namespace).await,
            found => found.map(drop),
        }
    }

    /// Returns when every region has been flushed, closed and opened again.
    pub async fn modify(&self, table: &TableName, schema: &Schema) -> Result<()> {
        let request = ModifyRequest {
            table: table.message(),
            schema: schema.message(table),
            nonce_group: nonce(),
            nonce: nonce(),
        };
        self.run_procedure("ModifyTable", &request).await
    }

    pub async fn set_enabled(&self, table: &TableName, is_enabled: bool) -> Result<()> {
        match self.change(if is_enabled { "EnableTable" } else { "DisableTable" }, &table.message()).await {
            Err(error) if error.is("TableNotEnabledException") || error.is("TableNotDisabledException") => Ok(()),
            outcome => outcome,
        }
    }

    pub async fn drop_table(&self, table: &TableName) -> Result<()> {
        match self.change("DisableTable", &table.message()).await {
            Err(error) if !error.is("TableNotEnabledException") => Err(error),
            _ => self.change("DeleteTable", &table.message()).await,
        }
    }

    async fn change(&self, method: &str, subject: &impl Message) -> Result<()> {
        let request = ChangeRequest { subject: subject.encode_to_vec(), nonce_group: nonce(), nonce: nonce() };
        self.run_procedure(method, &request).await
    }

    /// For a call that answers with a procedure's id. Returns when that has ended.
    pub(crate) async fn run_procedure(&self, method: &str, request: &impl Message) -> Result<()> {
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
