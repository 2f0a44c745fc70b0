package note_test

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/note"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

type item struct {
	N int `json:"n"`
}

type value struct {
	Key    string          `json:"key"`
	Remark string          `json:"remark,omitempty"`
	ByName map[string]item `json:"by_name,omitempty"`
	List   []item          `json:"list,omitempty"`
}

func TestReplaceKeepsOnlyTheStoredFieldsThatTheTypeLacks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stored string
		value  value
		want   string
	}{
		{`{"key":"old","remark":"cleared","later":[1]}`, value{Key: "new"}, `{"key":"new","later":[1]}`},
		{`{"key":7,"later":[1]}`, value{Key: "new"}, `{"key":"new"}`},
		{`null`, value{Key: "new"}, `{"key":"new"}`},
		{``, value{Key: "new"}, `{"key":"new"}`},
		{`{"key":"","remark":""}`, value{Remark: "set"}, `{"key":"","remark":"set"}`},
		{
			`{"key":"","by_name":{"edited":{"n":1,"later":9007199254740993},"deleted":{"n":2,"later":2}}}`,
			value{ByName: map[string]item{"edited": {3}, "new": {4}}},
			`{"by_name":{"edited":{"later":9007199254740993,"n":3},"new":{"n":4}},"key":""}`,
		},
		{
			`{"key":"","list":[{"n":1,"later":"a"},{"n":2,"later":"b"},{"n":2,"later":"c"}]}`,
			value{List: []item{{2}, {2}, {2}}},
			`{"key":"","list":[{"n":2,"later":"b"},{"n":2,"later":"c"},{"n":2}]}`,
		},
	} {
		got, err := note.Replace(&pb.Note{Value: c.stored}, c.value)
		if err != nil {
			t.Fatal(err)
		}
		testkit.Equal(t, got.Value, c.want, c.stored)
	}
}

func TestReplaceKeepsTheUnknownFieldsOfTheNoteItself(t *testing.T) {
	t.Parallel()
	stored, field15 := &pb.Note{Value: `"old"`}, []byte{15 << 3, 1}
	stored.ProtoReflect().SetUnknown(field15)
	got, err := note.Replace(stored, "new")
	if err != nil {
		t.Fatal(err)
	}
	testkit.Equal(t, got.Value, `"new"`)
	testkit.Equal(t, []byte(got.ProtoReflect().GetUnknown()), field15)
	testkit.Equal(t, stored.Value, `"old"`)
}
