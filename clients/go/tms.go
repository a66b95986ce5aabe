package wordferry

import (
	"context"
	"crypto/rand"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	pb "wordferry/wordferrypb"
)

// UpdateTm changes a stored translation memory, or makes it, and returns it as it is now.
func (c *Client) UpdateTm(ctx context.Context, request *pb.UpdateTmRequest) (*pb.Tm, error) {
	sent := &pb.UpdateTmRequest{WriteId: newWriteID()}
	proto.Merge(sent, request)
	response, err := c.tms.UpdateTm(ctx, sent)
	if err != nil {
		return nil, callError(err)
	}
	return response.GetTm(), nil
}

// ListTms returns the caller's stored translation memories, by name.
func (c *Client) ListTms(ctx context.Context) ([]*pb.Tm, error) {
	response, err := c.tms.ListTms(ctx, &pb.ListTmsRequest{})
	if err != nil {
		return nil, callError(err)
	}
	return response.GetTms(), nil
}

// ExportTm returns all of a stored translation memory as TMX.
func (c *Client) ExportTm(ctx context.Context, request *pb.ExportTmRequest) ([]byte, error) {
	response, err := c.tms.ExportTm(ctx, request)
	if err != nil {
		return nil, callError(err)
	}
	return response.GetContent(), nil
}

// DeleteTm deletes a stored translation memory. It is no error if there is none.
func (c *Client) DeleteTm(ctx context.Context, request *pb.DeleteTmRequest) error {
	sent := &pb.DeleteTmRequest{WriteId: newWriteID()}
	proto.Merge(sent, request)
	if _, err := c.tms.DeleteTm(ctx, sent); err != nil {
		return callError(err)
	}
	return nil
}

// newWriteID lets the server know a mesh's retry of a change.
func newWriteID() string {
	id := make([]byte, 16)
	if _, err := rand.Read(id); err != nil {
		return ""
	}
	return hex.EncodeToString(id)
}
