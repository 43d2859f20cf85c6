//! A configuration as one file, for another host.

use super::Config;

impl Config {
    /// Variables are expanded here, since the other host has another environment.
    pub fn to_xml(&self) -> String {
        let escaped =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;");
        let properties = self.properties.iter().map(|(key, property)| {
            let value = self.untrimmed(key).ok().flatten().unwrap_or_else(|| property.raw.clone());
            let (name, value, is_final) = (escaped(key), escaped(&value), property.is_final);
            format!("<property><name>{name}</name><value>{value}</value><final>{is_final}</final></property>\n")
        });
        format!("<configuration>\n{}</configuration>\n", String::from_iter(properties))
    }

    /// Takes from `other` the properties that it lacks.
    pub fn fill_from(&mut self, other: &Config) {
        let own = std::sync::Arc::make_mut(&mut self.properties);
        other.properties.iter().for_each(|(key, it)| _ = own.entry(key.clone()).or_insert_with(|| it.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_with_its_variables_expanded() {
        let (mut config, directory) = (Config::default(), tempfile::tempdir().unwrap());
        config.set("a", "<x> & ]]> \r\n é");
        config.set("b", "${a}!");
        std::fs::write(directory.path().join("core-site.xml"), config.to_xml()).unwrap();
        let mut read = Config::load(directory.path()).unwrap();
        read.set("a", "other");
        assert_eq!(read.get("b").unwrap().unwrap(), "<x> & ]]> \r\n é!");
    }
}
