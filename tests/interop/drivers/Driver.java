import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.grpc.Grpc;
import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import wordferry.client.Result;
import wordferry.client.ServerException;
import wordferry.client.Spans;
import wordferry.client.WordferryClient;
import wordferry.v1.AlignRequest;
import wordferry.v1.BatchTranslateRequest;
import wordferry.v1.DeleteTmRequest;
import wordferry.v1.DetectRequest;
import wordferry.v1.ExportTmRequest;
import wordferry.v1.ScoreRequest;
import wordferry.v1.Span;
import wordferry.v1.StreamTranslateRequest;
import wordferry.v1.TranslateFileRequest;
import wordferry.v1.TranslateRequest;
import wordferry.v1.UpdateTmRequest;

/** Runs the scenarios of test_clients.py with the Java client. */
public final class Driver {
  static final class Job {
    Map<String, Connection> connections;
    List<Scenario> scenarios;
  }

  static final class Connection {
    String address;
    Map<String, String> tls;
  }

  static final class Scenario {
    String name, call, connection, text;
    JsonElement request, spans;
    Map<String, String> metadata = Map.of();
    int timeoutMs, stopAfter;
  }

  public static void main(String[] arguments) throws IOException {
    Job job = new Gson().fromJson(new InputStreamReader(System.in, UTF_8), Job.class);
    var clients = new HashMap<String, WordferryClient>();
    for (var entry : job.connections.entrySet()) {
      clients.put(entry.getKey(), connect(entry.getValue()));
    }
    var outcomes = new HashMap<String, Object>();
    for (Scenario scenario : job.scenarios) {
      try {
        outcomes.put(scenario.name, run(clients.get(scenario.connection), scenario));
      } catch (ServerException error) {
        outcomes.put(scenario.name, failure(error));
      }
    }
    clients.values().forEach(WordferryClient::close);
    System.out.write(new Gson().toJson(outcomes).getBytes(UTF_8));
    System.out.flush();
  }

  static WordferryClient connect(Connection connection) throws IOException {
    Map<String, String> files = connection.tls;
    if (files == null) {
      return WordferryClient.create(connection.address);
    }
    var tls = TlsChannelCredentials.newBuilder();
    if (files.containsKey("ca")) {
      tls.trustManager(new File(files.get("ca")));
    }
    if (files.containsKey("cert")) {
      tls.keyManager(new File(files.get("cert")), new File(files.get("key")));
    }
    if (files.containsKey("serverName")) {
      var channel = Grpc.newChannelBuilder(connection.address, tls.build());
      return WordferryClient.create(channel.overrideAuthority(files.get("serverName")));
    }
    return WordferryClient.create(connection.address, tls.build());
  }

  static Object run(WordferryClient client, Scenario scenario) throws IOException {
    if (scenario.timeoutMs > 0) {
      client = client.withTimeout(Duration.ofMillis(scenario.timeoutMs));
    }
    for (var header : scenario.metadata.entrySet()) {
      client = client.withMetadata(header.getKey(), header.getValue());
    }
    JsonElement json = scenario.request;
    return switch (scenario.call) {
      case "Translate" -> Map.of(
          "translation",
          encode(client.translate(parse(json, TranslateRequest.newBuilder()).build())));
      case "BatchTranslate" -> items(
          "translation",
          client.batchTranslate(parse(json, BatchTranslateRequest.newBuilder()).build()));
      case "TranslateFile" -> Map.of(
          "file",
          encode(client.translateFile(parse(json, TranslateFileRequest.newBuilder()).build())));
      case "Score" -> items("score", client.score(parse(json, ScoreRequest.newBuilder()).build()));
      case "Detect" -> items(
          "detection", client.detect(parse(json, DetectRequest.newBuilder()).build()));
      case "Align" -> items(
          "alignment", client.align(parse(json, AlignRequest.newBuilder()).build()));
      case "ListModels" -> Map.of(
          "models", client.listModels().stream().map(Driver::encode).toList());
      case "UpdateTm" -> Map.of(
          "tm", encode(client.updateTm(parse(json, UpdateTmRequest.newBuilder()).build())));
      case "ListTms" -> Map.of("tms", client.listTms().stream().map(Driver::encode).toList());
      case "ExportTm" -> Map.of(
          "tmx",
          new String(client.exportTm(parse(json, ExportTmRequest.newBuilder()).build()), UTF_8));
      case "DeleteTm" -> {
        client.deleteTm(parse(json, DeleteTmRequest.newBuilder()).build());
        yield Map.of();
      }
      case "StreamTranslate" -> stream(client, scenario);
      case "slice" -> slices(scenario);
      default -> throw new IllegalArgumentException("Unknown call " + scenario.call);
    };
  }

  static Object stream(WordferryClient client, Scenario scenario) throws IOException {
    var request = parse(scenario.request, StreamTranslateRequest.newBuilder()).build();
    var pieces = new ArrayList<String>();
    var outcome = new HashMap<String, Object>(Map.of("pieces", pieces));
    try (var messages = client.streamTranslate(request)) {
      messages
          .limit(scenario.stopAfter > 0 ? scenario.stopAfter : Long.MAX_VALUE)
          .forEach(
              message -> {
                if (!message.getPiece().isEmpty()) {
                  pieces.add(message.getPiece());
                }
                if (message.hasTranslation()) {
                  outcome.put("translation", encode(message.getTranslation()));
                }
              });
    }
    return outcome;
  }

  static Object slices(Scenario scenario) throws IOException {
    var slices = new ArrayList<String>();
    for (JsonElement json : scenario.spans.getAsJsonArray()) {
      Span.Builder span = json.isJsonNull() ? Span.newBuilder() : parse(json, Span.newBuilder());
      slices.add(Spans.sliceText(scenario.text, span.build()));
    }
    return Map.of("slices", slices);
  }

  static <T extends Message> Object items(String field, List<Result<T>> results) {
    var items = new ArrayList<Object>();
    for (Result<T> result : results) {
      try {
        items.add(Map.of(field, encode(result.get())));
      } catch (ServerException thrown) {
        items.add(failure(result.error().orElseThrow()));
      }
    }
    return Map.of("results", items);
  }

  static Object failure(ServerException e) {
    return Map.of(
        "error",
        Map.of("code", e.getCode().value(), "reason", e.getReason(), "message", e.getMessage()));
  }

  static <B extends Message.Builder> B parse(JsonElement json, B builder) throws IOException {
    JsonFormat.parser().merge(json.toString(), builder);
    return builder;
  }

  static JsonElement encode(Message message) {
    try {
      return JsonParser.parseString(JsonFormat.printer().print(message));
    } catch (InvalidProtocolBufferException error) {
      throw new IllegalStateException(error);
    }
  }
}
