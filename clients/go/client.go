// Package wordferry is a client for a Wordferry translation server.
//
// Requests and results are the protocol's own messages, from package
// wordferrypb. A call takes its deadline, its cancellation and its outgoing
// metadata from its context. One that fails returns an *Error and is not retried.
package wordferry

//go:generate ./generate.sh

import (
	"context"
	"crypto/tls"
	"io"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	pb "wordferry/wordferrypb"
)

// Client is a connection to a server. It is safe for concurrent use.
type Client struct {
	conn        *grpc.ClientConn
	translation pb.TranslationServiceClient
	alignment   pb.AlignmentServiceClient
	models      pb.ModelServiceClient
	tms         pb.TmServiceClient
}

// Dial returns a client for an address such as "localhost:50051", without
// waiting for the connection. A nil config means plaintext.
func Dial(address string, config *tls.Config, options ...grpc.DialOption) (*Client, error) {
	// grpc.WithInsecure and grpc.Dial last through grpc-go 1.x, while their
	// replacements are missing from the releases that distributions package.
	security := grpc.WithInsecure()
	if config != nil {
		security = grpc.WithTransportCredentials(credentials.NewTLS(config))
	}
	// The answer to a large batch passes gRPC's default limit of 4 MiB.
	anySize := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	// Without pings, a call to a server that has hung would wait for ever.
	pings := grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second})
	conn, err := grpc.Dial(address, append([]grpc.DialOption{security, anySize, pings}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{
		conn:        conn,
		translation: pb.NewTranslationServiceClient(conn),
		alignment:   pb.NewAlignmentServiceClient(conn),
		models:      pb.NewModelServiceClient(conn),
		tms:         pb.NewTmServiceClient(conn),
	}, nil
}

// Close cancels the calls in flight and closes the connection.
func (c *Client) Close() error {
	return c.conn.Close()
}

// Translate translates one text.
func (c *Client) Translate(ctx context.Context, request *pb.TranslateRequest) (*pb.Translation, error) {
	response, err := c.translation.Translate(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return response.GetTranslation(), nil
}

// BatchTranslate translates many texts and returns a result for each, in order.
func (c *Client) BatchTranslate(ctx context.Context, request *pb.BatchTranslateRequest) ([]Result[*pb.Translation], error) {
	response, err := c.translation.BatchTranslate(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return results(response.GetResults(), (*pb.BatchResult).GetTranslation), nil
}

// StreamTranslate translates one text, and calls onPiece with each piece as it
// arrives. The pieces join to the text of the translation that it returns.
//
// If onPiece returns an error, the call is cancelled and returns that error.
func (c *Client) StreamTranslate(ctx context.Context, request *pb.StreamTranslateRequest, onPiece func(piece string) error) (*pb.Translation, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.translation.StreamTranslate(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	var translation *pb.Translation
	for {
		message, err := stream.Recv()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, callError(err)
		}
		if piece := message.GetPiece(); piece != "" {
			if err := onPiece(piece); err != nil {
				return nil, err
			}
		}
		translation = message.GetTranslation()
	}
	if translation == nil {
		return nil, &Error{Code: codes.Internal, Message: "the stream ended without a translation"}
	}
	return translation, nil
}

// TranslateFile translates a whole file, whose format its name picks.
func (c *Client) TranslateFile(ctx context.Context, request *pb.TranslateFileRequest) (*pb.TranslatedFile, error) {
	response, err := c.translation.TranslateFile(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return response.GetFile(), nil
}

// Score returns the log-probability of each given translation, in order.
func (c *Client) Score(ctx context.Context, request *pb.ScoreRequest) ([]Result[*pb.PairScore], error) {
	response, err := c.translation.Score(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return results(response.GetResults(), (*pb.ScoreResult).GetScore), nil
}

// Detect names the language of each text, in order.
func (c *Client) Detect(ctx context.Context, request *pb.DetectRequest) ([]Result[*pb.Detection], error) {
	response, err := c.translation.Detect(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return results(response.GetResults(), (*pb.DetectResult).GetDetection), nil
}

// Align links the words of each sentence pair, in order.
func (c *Client) Align(ctx context.Context, request *pb.AlignRequest) ([]Result[*pb.Alignment], error) {
	response, err := c.alignment.Align(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return results(response.GetResults(), (*pb.AlignResult).GetAlignment), nil
}

// ListModels returns the models on offer, in the order in which routing tries them.
func (c *Client) ListModels(ctx context.Context) ([]*pb.Model, error) {
	response, err := c.models.ListModels(ctx, &pb.ListModelsRequest{})
	if err != nil {
		return nil, callError(err)
	}
	return response.GetModels(), nil
}
