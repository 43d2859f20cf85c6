package judge;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.security.UserGroupInformation;

/** Who a request is made as. Without a name, that is whoever runs this JVM; without a keytab, a name is enough. */
record Login(String name, String keytab) {
  static Login of(JsonNode message) {
    return new Login(message.get("user").textValue(), message.get("keytab").textValue());
  }

  UserGroupInformation newUser() {
    try {
      if (keytab != null) {
        return UserGroupInformation.loginUserFromKeytabAndReturnUGI(name, keytab);
      }
      return UserGroupInformation.createRemoteUser(
          name == null ? UserGroupInformation.getLoginUser().getShortUserName() : name);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
