package judge;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.security.Credentials;

/** Operations on encryption keys, zones and delegation tokens. */
final class Keys {
  static final Map<String, Judge.Operation> OPERATIONS = Map.ofEntries(
      Changes.change("create_key", Keys::create),
      Changes.change("roll_key", Keys::roll),
      Changes.change("create_zone", Keys::createZone),
      Map.entry("delegation_tokens", Keys::delegationTokens));

  private Keys() {}

  private static void create(Request request) throws IOException {
    KeyProvider.Options options = new KeyProvider.Options(request.conf()).setBitLength(128);
    request.hdfs().getKeyProvider().createKey(request.text("name"), request.bytes("material"), options);
  }

  private static void roll(Request request) throws IOException {
    request.hdfs().getKeyProvider().rollNewVersion(request.text("name"), request.bytes("material"));
  }

  private static void createZone(Request request) throws IOException {
    DistributedFileSystem fs = request.hdfs();
    fs.mkdirs(request.path());
    fs.createEncryptionZone(request.path(), request.text("name"));
  }

  private static byte[] delegationTokens(Request request) throws IOException {
    Credentials credentials = new Credentials();
    request.hdfs().addDelegationTokens(request.user().getShortUserName(), credentials);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    credentials.writeTokenStorageToStream(
        new DataOutputStream(file), Credentials.SerializedFormat.valueOf(request.text("format")));
    return file.toByteArray();
  }
}
