package wordferry.client;

import io.grpc.Channel;
import io.grpc.ChannelCredentials;
import io.grpc.ClientInterceptors;
import io.grpc.Context;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.AbstractStub;
import io.grpc.stub.MetadataUtils;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import wordferry.v1.AlignRequest;
import wordferry.v1.Alignment;
import wordferry.v1.AlignmentServiceGrpc;
import wordferry.v1.BatchTranslateRequest;
import wordferry.v1.DeleteTmRequest;
import wordferry.v1.DetectRequest;
import wordferry.v1.Detection;
import wordferry.v1.ExportTmRequest;
import wordferry.v1.ListModelsRequest;
import wordferry.v1.ListTmsRequest;
import wordferry.v1.Model;
import wordferry.v1.ModelServiceGrpc;
import wordferry.v1.PairScore;
import wordferry.v1.ScoreRequest;
import wordferry.v1.StreamTranslateRequest;
import wordferry.v1.StreamTranslateResponse;
import wordferry.v1.Tm;
import wordferry.v1.TmServiceGrpc;
import wordferry.v1.TranslateFileRequest;
import wordferry.v1.TranslateRequest;
import wordferry.v1.TranslatedFile;
import wordferry.v1.Translation;
import wordferry.v1.TranslationServiceGrpc;
import wordferry.v1.UpdateTmRequest;

/**
 * A connection to a Wordferry server, safe to share between threads.
 *
 * <p>Requests and results are the protocol's own messages. Calls block, and interrupting the thread
 * cancels one. A failed call throws {@link ServerException}, and is not retried.
 */
public final class WordferryClient implements AutoCloseable {
  private final ManagedChannel connection;
  private final Channel channel; // the connection, with this client's headers
  private final Duration timeout; // null waits for ever

  private WordferryClient(ManagedChannel connection, Channel channel, Duration timeout) {
    this.connection = connection;
    this.channel = channel;
    this.timeout = timeout;
  }

  /** Returns a plaintext client for an address such as "localhost:50051". */
  public static WordferryClient create(String address) {
    return create(address, InsecureChannelCredentials.create());
  }

  /** Returns a client with credentials, such as {@link io.grpc.TlsChannelCredentials}. */
  public static WordferryClient create(String address, ChannelCredentials credentials) {
    // Without pings, a call to a server that has hung would wait for ever.
    return create(
        Grpc.newChannelBuilder(address, credentials)
            .keepAliveTime(10, TimeUnit.SECONDS)
            .keepAliveTimeout(10, TimeUnit.SECONDS));
  }

  /** Returns a client for a channel that the caller has configured. It lifts the size limit. */
  public static WordferryClient create(ManagedChannelBuilder<?> builder) {
    // The answer to a large batch passes gRPC's default limit of 4 MiB.
    ManagedChannel connection = builder.maxInboundMessageSize(Integer.MAX_VALUE).build();
    return new WordferryClient(connection, connection, null);
  }

  /** Returns a client on the same connection that gives each call this long from its start. */
  public WordferryClient withTimeout(Duration timeout) {
    return new WordferryClient(connection, channel, Objects.requireNonNull(timeout));
  }

  /** Returns a client on the same connection that also sends a header, such as "x-request-id". */
  public WordferryClient withMetadata(String name, String value) {
    Metadata headers = new Metadata();
    headers.put(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER), value);
    var attach = MetadataUtils.newAttachHeadersInterceptor(headers);
    return new WordferryClient(connection, ClientInterceptors.intercept(channel, attach), timeout);
  }

  /** Translates one text. */
  public Translation translate(TranslateRequest request) {
    return call(() -> translation().translate(request)).getTranslation();
  }

  /** Translates many texts and returns a result for each, in order. */
  public List<Result<Translation>> batchTranslate(BatchTranslateRequest request) {
    return call(() -> translation().batchTranslate(request)).getResultsList().stream()
        .map(item -> new Result<>(item.getTranslation(), item.hasError(), item.getError()))
        .toList();
  }

  /**
   * Returns messages whose pieces join to the text; the last also has the translation. Reading the
   * stream waits for the server, and throws if the call fails. Always close it, which cancels a
   * call that has not ended.
   */
  public Stream<StreamTranslateResponse> streamTranslate(StreamTranslateRequest request) {
    Context.CancellableContext context = Context.current().withCancellation();
    Context outer = context.attach();
    Iterator<StreamTranslateResponse> messages;
    try {
      messages = translation().streamTranslate(request);
    } finally {
      context.detach(outer);
    }
    var ordered =
        new Spliterators.AbstractSpliterator<StreamTranslateResponse>(
            Long.MAX_VALUE, Spliterator.ORDERED | Spliterator.NONNULL) {
          @Override
          public boolean tryAdvance(Consumer<? super StreamTranslateResponse> action) {
            boolean more = call(messages::hasNext);
            if (more) {
              action.accept(messages.next());
            }
            return more;
          }
        };
    return StreamSupport.stream(ordered, false).onClose(() -> context.cancel(null));
  }

  /** Translates a whole file, whose format its name picks. */
  public TranslatedFile translateFile(TranslateFileRequest request) {
    return call(() -> translation().translateFile(request)).getFile();
  }

  /** Returns the log-probability of each given translation, in order. */
  public List<Result<PairScore>> score(ScoreRequest request) {
    return call(() -> translation().score(request)).getResultsList().stream()
        .map(item -> new Result<>(item.getScore(), item.hasError(), item.getError()))
        .toList();
  }

  /** Names the language of each text, in order. */
  public List<Result<Detection>> detect(DetectRequest request) {
    return call(() -> translation().detect(request)).getResultsList().stream()
        .map(item -> new Result<>(item.getDetection(), item.hasError(), item.getError()))
        .toList();
  }

  /** Links the words of each sentence pair, in order. */
  public List<Result<Alignment>> align(AlignRequest request) {
    var stub = timed(AlignmentServiceGrpc.newBlockingStub(channel));
    return call(() -> stub.align(request)).getResultsList().stream()
        .map(item -> new Result<>(item.getAlignment(), item.hasError(), item.getError()))
        .toList();
  }

  /** Returns the models on offer, in the order in which routing tries them. */
  public List<Model> listModels() {
    var stub = timed(ModelServiceGrpc.newBlockingStub(channel));
    return call(() -> stub.listModels(ListModelsRequest.getDefaultInstance())).getModelsList();
  }

  /** Changes a stored translation memory, or makes it, and returns it as it is now. */
  public Tm updateTm(UpdateTmRequest request) {
    UpdateTmRequest sent = request.toBuilder().setWriteId(writeId(request.getWriteId())).build();
    return call(() -> tms().updateTm(sent)).getTm();
  }

  /** Returns the caller's stored translation memories, by name. */
  public List<Tm> listTms() {
    return call(() -> tms().listTms(ListTmsRequest.getDefaultInstance())).getTmsList();
  }

  /** Returns all of a stored translation memory as TMX. */
  public byte[] exportTm(ExportTmRequest request) {
    return call(() -> tms().exportTm(request)).getContent().toByteArray();
  }

  /** Deletes a stored translation memory. It is no error if there is none. */
  public void deleteTm(DeleteTmRequest request) {
    DeleteTmRequest sent = request.toBuilder().setWriteId(writeId(request.getWriteId())).build();
    call(() -> tms().deleteTm(sent));
  }

  /** It lets the server know a mesh's retry of a change. */
  private static String writeId(String given) {
    return given.isEmpty() ? UUID.randomUUID().toString() : given;
  }

  /** Ends the calls in flight and closes the connection, for every client that shares it. */
  @Override
  public void close() {
    connection.shutdownNow();
  }

  private TranslationServiceGrpc.TranslationServiceBlockingStub translation() {
    return timed(TranslationServiceGrpc.newBlockingStub(channel));
  }

  private TmServiceGrpc.TmServiceBlockingStub tms() {
    return timed(TmServiceGrpc.newBlockingStub(channel));
  }

  private <S extends AbstractStub<S>> S timed(S stub) {
    if (timeout == null) {
      return stub;
    }
    return stub.withDeadlineAfter(TimeUnit.NANOSECONDS.convert(timeout), TimeUnit.NANOSECONDS);
  }

  private static <T> T call(Supplier<T> rpc) {
    try {
      return rpc.get();
    } catch (StatusRuntimeException failure) {
      throw new ServerException(failure);
    }
  }
}
