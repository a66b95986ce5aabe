// Runs the scenarios of test_clients.py with the Go client.
package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"wordferry"
	pb "wordferry/wordferrypb"
)

type connection struct {
	Address string
	TLS     *struct{ CA, Cert, Key, ServerName string }
}

type scenario struct {
	Name, Call, Connection, Text string
	Request                      json.RawMessage
	Spans                        []*pb.Span
	Metadata                     map[string]string
	TimeoutMs, StopAfter         int
}

type object = map[string]any

var errEnough = errors.New("enough pieces")

func main() {
	var job struct {
		Connections map[string]connection
		Scenarios   []scenario
	}
	check(json.NewDecoder(os.Stdin).Decode(&job))
	clients := map[string]*wordferry.Client{}
	for name, c := range job.Connections {
		clients[name] = connect(c)
		defer clients[name].Close()
	}
	outcomes := object{}
	for _, s := range job.Scenarios {
		outcome, err := run(clients[s.Connection], s)
		if err != nil {
			outcome = failure(err)
		}
		outcomes[s.Name] = outcome
	}
	check(json.NewEncoder(os.Stdout).Encode(outcomes))
}

func connect(c connection) *wordferry.Client {
	var config *tls.Config
	var err error
	if c.TLS != nil {
		config, err = wordferry.LoadTLS(c.TLS.CA, c.TLS.Cert, c.TLS.Key)
		check(err)
		config.ServerName = c.TLS.ServerName
	}
	client, err := wordferry.Dial(c.Address, config)
	check(err)
	return client
}

func run(client *wordferry.Client, s scenario) (object, error) {
	ctx := metadata.NewOutgoingContext(context.Background(), metadata.New(s.Metadata))
	if s.TimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(s.TimeoutMs)*time.Millisecond)
		defer cancel()
	}
	switch s.Call {
	case "Translate":
		translation, err := client.Translate(ctx, parse(s, &pb.TranslateRequest{}))
		return object{"translation": encode(translation)}, err
	case "BatchTranslate":
		results, err := client.BatchTranslate(ctx, parse(s, &pb.BatchTranslateRequest{}))
		return items("translation", results), err
	case "TranslateFile":
		file, err := client.TranslateFile(ctx, parse(s, &pb.TranslateFileRequest{}))
		return object{"file": encode(file)}, err
	case "Score":
		results, err := client.Score(ctx, parse(s, &pb.ScoreRequest{}))
		return items("score", results), err
	case "Detect":
		results, err := client.Detect(ctx, parse(s, &pb.DetectRequest{}))
		return items("detection", results), err
	case "Align":
		results, err := client.Align(ctx, parse(s, &pb.AlignRequest{}))
		return items("alignment", results), err
	case "ListModels":
		models, err := client.ListModels(ctx)
		return object{"models": encodeAll(models)}, err
	case "UpdateTm":
		tm, err := client.UpdateTm(ctx, parse(s, &pb.UpdateTmRequest{}))
		return object{"tm": encode(tm)}, err
	case "ListTms":
		tms, err := client.ListTms(ctx)
		return object{"tms": encodeAll(tms)}, err
	case "ExportTm":
		content, err := client.ExportTm(ctx, parse(s, &pb.ExportTmRequest{}))
		return object{"tmx": string(content)}, err
	case "DeleteTm":
		return object{}, client.DeleteTm(ctx, parse(s, &pb.DeleteTmRequest{}))
	case "StreamTranslate":
		pieces := []string{}
		request := parse(s, &pb.StreamTranslateRequest{})
		translation, err := client.StreamTranslate(ctx, request, func(piece string) error {
			if pieces = append(pieces, piece); len(pieces) == s.StopAfter {
				return errEnough
			}
			return nil
		})
		if err == errEnough {
			return object{"pieces": pieces}, nil
		}
		return object{"pieces": pieces, "translation": encode(translation)}, err
	case "slice":
		slices := []string{}
		for _, span := range s.Spans {
			slices = append(slices, wordferry.SliceText(s.Text, span))
		}
		return object{"slices": slices}, nil
	}
	panic("unknown call " + s.Call)
}

func items[T proto.Message](field string, results []wordferry.Result[T]) object {
	all := []object{}
	for _, result := range results {
		if result.Err != nil {
			all = append(all, failure(result.Err))
		} else {
			all = append(all, object{field: encode(result.Value)})
		}
	}
	return object{"results": all}
}

func failure(err error) object {
	var e *wordferry.Error
	if !errors.As(err, &e) || status.Code(err) != e.Code ||
		errors.Is(err, context.DeadlineExceeded) != (e.Code == codes.DeadlineExceeded) {
		log.Fatalf("an error that Go's usual tests misread: %#v", err)
	}
	return object{"error": object{"code": uint32(e.Code), "reason": e.Reason, "message": e.Message}}
}

func parse[T proto.Message](s scenario, request T) T {
	check(protojson.Unmarshal(s.Request, request))
	return request
}

func encode(message proto.Message) json.RawMessage {
	encoded, err := protojson.Marshal(message)
	check(err)
	return encoded
}

func encodeAll[T proto.Message](messages []T) []json.RawMessage {
	encoded := []json.RawMessage{}
	for _, message := range messages {
		encoded = append(encoded, encode(message))
	}
	return encoded
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
